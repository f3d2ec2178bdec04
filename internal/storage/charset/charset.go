// Package charset converts bytes to UTF-8. A byte order mark (BOM) overrides the
// declared encoding and is removed; there is no other detection and no fallback.
// UTF-8 input is never validated or modified.
//
// The decoders are those of x/text. A fast path in front of them handles runs
// of ASCII. BenchmarkCharset in bench/libraries compares it with x/text alone.
package charset

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const utf8BOM = "\uFEFF"

var (
	utf16LE = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	utf16BE = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
)

// Info describes how an input is decoded.
type Info struct {
	// Name is the MIME name of the encoding in effect, such as "UTF-8" or "UTF-16LE".
	Name string
	// BOMLength is the number of bytes before the text.
	BOMLength int
	// PassThrough reports that the text is the bytes after BOMLength, unchanged.
	PassThrough bool
}

// selectEncoding returns the encoding of an input that starts with prefix.
func selectEncoding(prefix []byte, declared encoding.Encoding) (enc encoding.Encoding, bomLength int) {
	switch {
	case bytes.HasPrefix(prefix, []byte(utf8BOM)):
		return encoding.Nop, len(utf8BOM)
	case bytes.HasPrefix(prefix, []byte("\xff\xfe")):
		return utf16LE, 2
	case bytes.HasPrefix(prefix, []byte("\xfe\xff")):
		return utf16BE, 2
	}
	return declared, 0
}

// NewReader returns the text of r, whose declared encoding is name. It reads
// the first bytes of r. Repeated UTF-8 BOMs all count into Info.BOMLength.
func NewReader(r io.Reader, name string) (io.Reader, Info, error) {
	declared, err := Lookup(name)
	if err != nil {
		return nil, Info{}, err
	}
	buffered := bufio.NewReaderSize(r, 16) // Larger reads bypass this buffer.
	prefix, err := buffered.Peek(len(utf8BOM))
	enc, bomLength := selectEncoding(prefix, declared)
	info := Info{Name: "UTF-8", PassThrough: enc == encoding.Nop}
	for string(prefix) == utf8BOM {
		discarded, _ := buffered.Discard(len(utf8BOM))
		info.BOMLength += discarded
		prefix, err = buffered.Peek(len(utf8BOM))
	}
	if err != nil && err != io.EOF {
		return nil, Info{}, err
	}
	if info.PassThrough {
		return buffered, info, nil
	}
	info.Name, _ = ianaindex.MIME.Name(enc)
	info.BOMLength = bomLength
	return transform.NewReader(bufio.NewReaderSize(buffered, 64<<10), NewDecoder(declared)), info, nil
}

// Decode returns the text of data, whose declared encoding is name. The result may alias data.
func Decode(data []byte, name string) ([]byte, error) {
	declared, err := Lookup(name)
	if err != nil {
		return nil, err
	}
	enc, bomLength := selectEncoding(data, declared)
	if enc == encoding.Nop {
		return data[bomLength:], nil
	}
	text, _, err := transform.Bytes(NewDecoder(declared), data)
	return text, err
}

// ReadFile returns the text of the local file at path, which is UTF-8 unless it has a BOM.
func ReadFile(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, err = Decode(data, "")
	}
	return string(data), err
}

// TrimBOM removes a leading BOM from text that must be UTF-8, such as JSON.
func TrimBOM[Text string | []byte](text Text) Text {
	if len(text) >= len(utf8BOM) && string(text[:len(utf8BOM)]) == utf8BOM {
		return text[len(utf8BOM):]
	}
	return text
}

// Decoder is a transform.Transformer to UTF-8, for input that arrives incrementally.
type Decoder struct {
	declared encoding.Encoding
	selected encoding.Encoding // nil until the prefix has been read
	full     transform.Transformer
	fastPath fastPath
}

// NewDecoder returns a Decoder for the declared encoding. Nil means UTF-8.
func NewDecoder(declared encoding.Encoding) *Decoder {
	return &Decoder{declared: cmp.Or(declared, encoding.Nop)}
}

// HasEncoding reports whether d has read enough bytes to rule a BOM in or out.
func (d *Decoder) HasEncoding() bool { return d.selected != nil }

// IsPassThrough reports whether d has read the prefix and copies all further bytes unchanged.
func (d *Decoder) IsPassThrough() bool { return d.selected == encoding.Nop }

// Reset implements transform.Transformer.
func (d *Decoder) Reset() { *d = Decoder{declared: d.declared} }

// Transform implements transform.Transformer.
func (d *Decoder) Transform(dst, src []byte, atEOF bool) (written, consumed int, err error) {
	if d.selected == nil {
		if len(src) == 0 && atEOF {
			return 0, 0, nil // A file that is empty now may still get a BOM.
		}
		// A shorter first line cannot be the start of a BOM.
		if len(src) < len(utf8BOM) && !atEOF && !bytes.ContainsRune(src, '\n') {
			return 0, 0, transform.ErrShortSrc
		}
		d.selected, consumed = selectEncoding(src, d.declared)
		d.full = d.selected.NewDecoder()
		d.fastPath = selectFastPath(d.selected)
	}
	for {
		end := len(src)
		if d.fastPath != nil {
			nDst, nSrc := d.fastPath(dst[written:], src[consumed:])
			written += nDst
			consumed += nSrc
			end = min(consumed+8, len(src))
		}
		nDst, nSrc, err := d.full.Transform(dst[written:], src[consumed:end], atEOF && end == len(src))
		written += nDst
		consumed += nSrc
		if end == len(src) || err != nil && (err != transform.ErrShortSrc || nSrc == 0) {
			return written, consumed, err
		}
	}
}
