# @package _global_
model:
  components: [3, 6, 9]
