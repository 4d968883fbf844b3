"""Functions on plain arrays of boxes: IoU, NMS, coding, points and conversion."""
