package codec

import "datastash/internal/storage/charset"

// Charset is the charset option, for a codec's options to embed. An unknown
// name is refused when the options are decoded.
type Charset struct {
	Checked charsetName `opt:"charset" doc:"What the bytes that are read are in, such as Windows-1252, ISO-8859-1 or UTF-16. Without it, UTF-8. A byte order mark overrides it."`
}

// Name is the value for plugin.Codec.Charset.
func (c Charset) Name() string { return string(c.Checked) }

type charsetName string

func (n *charsetName) UnmarshalText(text []byte) error {
	*n = charsetName(text)
	_, err := charset.Lookup(string(text))
	return err
}
