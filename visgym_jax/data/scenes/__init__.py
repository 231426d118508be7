"""The generated defaults. An item is a number, and its picture and labels are pure functions of that number.

Stored episodes name generated items, so a recipe that has been released must never change. A new one gets a new name,
and the old one moves to `legacy`.
"""
