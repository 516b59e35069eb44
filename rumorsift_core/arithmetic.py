"""The names of the arithmetic that a frozen encoder can run in. A run records which one it has."""

from typing import Literal

Arithmetic = Literal["int8", "bfloat16", "float32"]
Precision = Literal["auto", "int8", "bfloat16", "float32"]
