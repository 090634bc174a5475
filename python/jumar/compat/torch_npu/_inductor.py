"""The vendor's switch for torch.compile. Under Jumar torch.compile works without it, and runs npu graphs eagerly."""
