"""Cleans a live microphone. `live.Microphone` runs it, and `system.list_devices` lists devices."""
