"""A script that draws and wins each preset whose id ends as its argument does, offline. It needs only the package."""

import sys


def refuse_the_network(event, args):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise OSError(f"The package must work offline, but called {event}.")


def main(ending=""):
    sys.addaudithook(refuse_the_network)
    import gymnasium

    import visgym_jax as vg

    for task_id in vg.task_ids():
        if task_id.endswith(ending):
            few = {"num_generated": 4} if vg.registry.describe(task_id).rules.Source else {}
            env = gymnasium.make(task_id, **few)
            env.reset(seed=0)
            assert env.render().std() > 10, task_id
            assert [env.step(action)[1] for action in env.solve()][-1] == 1, task_id
            print("won", task_id)
    assert "kernels" not in sys.modules and "renderers" not in sys.modules
    print(*(module.__file__ for name, module in sys.modules.items() if name.startswith("visgym_jax")), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
