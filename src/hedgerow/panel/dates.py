"""Dates and times written as text or numbers. Polars parses them; this says which spellings are meant."""

import polars as pl

from hedgerow.panel.clock import DAY, HOUR, MINUTE, SECOND

_ISO = {10: "%Y-%m-%d", 16: "%Y-%m-%d{}%H:%M", 19: "%Y-%m-%d{}%H:%M:%S", 26: "%Y-%m-%d{}%H:%M:%S%.6f"}
_PIECES = (
    r"^(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*[.,]*\s+)?(?<date>.*?)"
    r"(?:[\sT,_]+(?<hour>[01]?\d|2[0-4]):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:[.,]\d+)?))?"
    r"\s*(?<half>[AP]M)?\s*(?<zone>Z|UTC|GMT)?\s*"
    r"(?:(?<sign>[+-])(?<hours>[01]\d):?(?<minutes>[0-5]\d)?)?)?$"
)
_REWRITES = [
    (r"(\d)(?:ST|ND|RD|TH)\b", "${1}"),
    (r"\b(JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[A-Z]*", "${1}"),
    (r"[\s/.,年月日-]+", "-"),
    (r"-$", ""),
    (r"^(\d{4})(\d\d)(\d\d)$", "${1}-${2}-${3}"),
    (r"^(\d\d?)([A-Z]{3})(\d{2,4})$", "${1}-${2}-${3}"),
    (r"^(?:Q([1-4])|([1-4])Q)-?(\d{4})$", "${3}Q${1}${2}"),
    (r"^(\d{4}):([QM])", "${1}${2}"),
    (r"^(\d{4})-?[HS]1$", "${1}-01"),
    (r"^(\d{4})-?[HS]2$", "${1}-07"),
    (r"^(\d{4})-?Q1$", "${1}-01"),
    (r"^(\d{4})-?Q2$", "${1}-04"),
    (r"^(\d{4})-?Q3$", "${1}-07"),
    (r"^(\d{4})-?Q4$", "${1}-10"),
    (r"^(\d{4})-?W(\d\d?)$", "${1}-W${2}-1"),
    (r"^(\d{4})(?:-?M|-)?(\d\d?|[A-Z]{3})$", "${1}-${2}-01"),
    (r"^(\d\d?|[A-Z]{3})-(\d{4})$", "${2}-${1}-01"),
    (r"^([A-Z]{3})-(\d\d)$", "01-${1}-${2}"),
]
_SPELLINGS = {
    r"^\d{4}-\d\d?-\d\d?$": "%Y-%m-%d",
    r"^\d{4}-[A-Z]{3}-\d\d?$": "%Y-%b-%d",
    r"^\d{4}-W\d\d?-\d$": "%G-W%V-%u",
    r"^\d\d?-[A-Z]{3}-\d{4}$": "%d-%b-%Y",
    r"^\d\d?-[A-Z]{3}-\d\d$": "%d-%b-%y",
    r"^[A-Z]{3}-\d\d?-\d{4}$": "%b-%d-%Y",
}
_DAY_FIRST = {r"^\d\d?-\d\d?-\d{4}$": "%d-%m-%Y", r"^\d\d?-\d\d?-\d\d$": "%d-%m-%y"}
_MONTH_FIRST = {shape: spelling.replace("%d-%m", "%m-%d") for shape, spelling in _DAY_FIRST.items()}
_RUN_TOGETHER = {6: "01000000", 8: "000000", 10: "0000", 12: "00", 14: ""}  # digits → what they leave out
_COLON = r"^\s*((?:1[6-9]|2[01])\d\d):0?(\d\d?)\s*$"  # 2024:03 is a quarter or a month
_SPREADSHEET_1970 = 25_569


def numbers_as_dates(column: pl.Series, *, expected: bool) -> pl.Series | None:
    """Datetimes, if the numbers are dates: 20240131, 202401, Unix times, or a spreadsheet's day numbers.

    Whole day numbers look like any counter, so they are dates only where dates are `expected`.
    """
    low, high = column.min(), column.max()
    if not (isinstance(low, int | float) and isinstance(high, int | float)) or not -1e19 < low <= high < 1e19:
        return None
    whole = column.dtype.is_integer() or (column % 1 == 0).all()
    if low > _SPREADSHEET_1970 and high < 60_000 and (expected or not whole):
        seconds = ((column.cast(pl.Float64) - _SPREADSHEET_1970) * (DAY // SECOND)).round().cast(pl.Int64)
        return (seconds * SECOND).cast(pl.Datetime("us"))
    if not whole or high < 190_001 or high >= 2**63:
        return None
    digits = len(str(int(high)))
    if digits in _RUN_TOGETHER and 1900 <= low // 10 ** (digits - 4) <= high // 10 ** (digits - 4) < 2200:
        text = column.cast(pl.Int64).cast(pl.String) + _RUN_TOGETHER[digits]
        dates = text.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)
        if dates.null_count() == column.null_count():
            return dates
    for per_second in (1, 10**3, 10**6, 10**9):
        if 5e8 < high / per_second < 4.2e9 and low / per_second > -4.2e9:  # the last is from 1985 to 2103
            ticks = column.cast(pl.Int64)
            ticks = (
                ticks * (SECOND // per_second) if per_second <= SECOND else ticks // (per_second // SECOND)
            )
            if not (ticks % SECOND != 0).any() and (expected or not (ticks % MINUTE != 0).any()):
                return ticks.cast(pl.Datetime("us"))
    return None


def parse_iso(text: pl.Series) -> pl.Series | None:
    """Datetimes, if the whole column has one plain ISO spelling. This is the fast path."""
    first = text.drop_nulls().first()
    if not isinstance(first, str) or len(first) not in _ISO or first[10:11] not in ("", "T", " "):
        return None
    if not first[:4].isdigit() or (text.str.len_bytes() != len(first)).any():
        return None
    parsed = text.str.to_datetime(_ISO[len(first)].format(first[10:11]), time_unit="us", strict=False)
    return parsed if parsed.null_count() == text.null_count() else None


def periods_a_year(text: pl.Series) -> int | None:
    """Whether labels such as 2024:03 are quarters (4) or months (12). None if there are no such labels."""
    numbers = text.str.extract(_COLON, 2).cast(pl.Int64)
    return None if not numbers.count() else 12 if (numbers > 4).any() else 4


def parse_dates(text: pl.Series, periods: int | None = None) -> pl.DataFrame:
    """For each text, wall-clock ticks if read `dayfirst`, `monthfirst` or `yearfirst`, and a UTC `offset`.

    Each is null where it does not apply. `yearfirst` applies only to years of two digits. `periods` is
    from `periods_a_year`.
    """
    text = text.str.replace(_COLON, "${1}Q${2}" if periods == 4 else "${1}M${2}")
    pieces = text.str.strip_chars().str.to_uppercase().str.extract_groups(_PIECES).struct.unnest()
    written = pieces["date"].unique()
    tidy = written
    for pattern, replacement in _REWRITES:
        tidy = tidy.str.replace_all(pattern, replacement)
    plain = _read(tidy, _SPELLINGS)
    days = pl.DataFrame(
        {
            "date": written,
            "dayfirst": plain.fill_null(_read(tidy, _DAY_FIRST)),
            "monthfirst": plain.fill_null(_read(tidy, _MONTH_FIRST)),
            "yearfirst": _read(tidy, {r"^\d\d-\d\d-\d\d$": "%y-%m-%d"}),
        }
    )
    hour = pl.col("hour").cast(pl.Int64, strict=False)
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + (half == "PM").cast(pl.Int64) * 12)
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    time = hour.fill_null(0) * HOUR + _whole("minute") * MINUTE + (second * SECOND).round().cast(pl.Int64)
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    offset = sign * (_whole("hours") * HOUR + _whole("minutes") * MINUTE)
    return pieces.join(days, on="date", how="left", maintain_order="left").select(
        pl.col("dayfirst", "monthfirst", "yearfirst") + time,
        offset=pl.when(pl.col("zone").is_not_null() | pl.col("sign").is_not_null()).then(offset),
    )


def looks_like_dates(column: pl.Series) -> bool:
    """Whether a column holds dates, going by its type or its first cells."""
    if column.dtype != pl.String:
        return column.dtype in (pl.Date, pl.Datetime)
    head = column.head(50).drop_nulls()
    if head.is_empty() or not head.str.contains(r"\d\d").all():
        return False
    if head.str.contains(r"^[-+]?\d*[.,]?\d*$").any():
        return False
    parsed = parse_dates(head)
    return not parsed["dayfirst"].fill_null(parsed["monthfirst"]).has_nulls()


def _whole(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)


def _read(text: pl.Series, spellings: dict[str, str]) -> pl.Series:
    ticks = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    for shape, spelling in spellings.items():
        fits = text.str.contains(shape)
        if fits.any():
            dates = text.str.to_date(spelling, strict=False).cast(pl.Datetime("us")).to_physical()
            ticks = dates.zip_with(fits, ticks)
    return ticks
