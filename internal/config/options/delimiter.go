package options

import (
	"errors"
	"strings"
)

// Delimiter is text that parts cells or records. A config's strings have no
// escapes, yet whoever writes "\t" here means a tab; so \t, \n, \r and \0 are read.
type Delimiter string

// UnmarshalText reads a delimiter, which must not be empty.
func (d *Delimiter) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return errors.New("it cannot be empty")
	}
	*d = Delimiter(strings.NewReplacer(`\t`, "\t", `\n`, "\n", `\r`, "\r", `\0`, "\x00").Replace(string(text)))
	return nil
}
