# @package _global_
noise: huber
repeats: 2
methods: [Wass, KL, Reg, MMPC, Auto, HC, Auto+HC]
