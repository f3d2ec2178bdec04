# A processor that turns "9:30" or "9:30 pm" into minutes since midnight.

def hhmm_to_minutes(value, max_hour):
    """(value: str, max_hour: int) -> int | None"""
    found = re.match(r"\s*(\d+):(\d\d?)[^aApP]*([aApP])?", str(value))
    if not found:
        return None
    hours, minutes, half = int(found[1], 10), int(found[2], 10), found[3]
    if max_hour == 24:
        return hours * 60 + minutes
    if not half:
        return None
    return (hours % 12 + (12 if half.lower() == "p" else 0)) * 60 + minutes

processor("hhmm_to_minutes", hhmm_to_minutes, options = {
    "max_hour": option(doc = "Whether the clock has 12 or 24 hours.", default = 24, choices = [12, 24]),
})
