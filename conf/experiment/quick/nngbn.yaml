# @package _global_
rounds: 10
guard: 0.05
