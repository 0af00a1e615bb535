"""Worked examples of `pyem.em`, which `pyem example NAME` runs.

Each has its data, an e_step, an m_step and fit(); then row() and draw() to show it.
"""
