package diag

import "strconv"

// Plural formats a count that is not negative with its noun: "1 row", "1,200 rows".
func Plural[N int | int64](count N, noun string) string {
	digits := strconv.FormatInt(int64(count), 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	if count == 1 {
		return digits + " " + noun
	}
	return digits + " " + noun + "s"
}
