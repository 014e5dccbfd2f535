# @package _global_
model: llm
encoder:
  name: HuggingFaceTB/SmolLM2-135M-Instruct
