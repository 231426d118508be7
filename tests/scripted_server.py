"""An OpenAI-compatible server on loopback, whose replies come from a function."""

import collections
import contextlib
import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import visgym_jax as vg
from visgym_jax.evaluation.instances import distinct_seeds


def completion(text, finish_reason="stop", **message):
    choice = {"message": {"role": "assistant", "content": text, **message}, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 3}}


def streamed(body):
    """A completion as a stream of one chunk."""
    choices = [{"index": 0, "delta": x["message"], "finish_reason": x["finish_reason"]} for x in body["choices"]]
    chunk = {"id": "0", "object": "chat.completion.chunk", "created": 0, "model": "scripted", "choices": choices}
    return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode()


@contextlib.contextmanager
def serving(script):
    """`script(request)` gives a reply's text, or a status and a body. Yields the flags that name this server."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = script(request | {"key": self.headers["Authorization"]})
            status, body = completion(answer) if isinstance(answer, str) else answer
            if request.get("stream"):
                body = streamed(body)
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Type", "text/event-stream" if request.get("stream") else "application/json")
                self.send_header("Retry-After-Ms", "1")
                self.end_headers()
                self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield ["--base-url", f"http://127.0.0.1:{server.server_port}/v1", "--model", "scripted"]
        finally:
            server.shutdown()


def oracle(turn):
    return f"<think>Not ('stop', 'stop') too soon.</think>I choose {turn.env.text.format(turn.env.oracle(turn.state))}"


def rehearsed(env, episodes, player=oracle, **knobs):
    """A script that answers as `player(turn)` would. A server sees only messages, so the episodes are played ahead."""
    seeds = list(itertools.islice(distinct_seeds(env, 0), episodes))
    chat, replies = vg.TextBatch(env, **knobs), collections.defaultdict(collections.deque)
    for number, turn in chat.reset(seeds).items():
        for _ in range(env.max_steps):
            replies[json.dumps(turn.messages)].append(reply := player(turn))
            if (turn := chat.step({number: reply})[number]).done:
                break

    def script(request):
        queue = replies[json.dumps(request["messages"])]
        queue.rotate(-1)
        return queue[-1]

    return script
