package storage

import (
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// Compression is a compression format.
type Compression string

const (
	uncompressed Compression = ""
	Gzip         Compression = "gzip"
	Zstd         Compression = "zstd"
	Zlib         Compression = "zlib"
	Bzip2        Compression = "bzip2"
	// zipMember only names the format in errors.
	zipMember Compression = "zip"
)

func getCompressionByExt(name string) Compression {
	switch strings.ToLower(path.Ext(Base(name))) {
	case ".gz", ".gzip":
		return Gzip
	case ".zst", ".zstd":
		return Zstd
	case ".bz2", ".bzip2":
		return Bzip2
	}
	return uncompressed
}

// detectCompression needs a prefix of magicLength bytes or, since a text may start
// with bzip2Signature, of bzip2MagicLength after that.
const (
	magicLength      = 4
	bzip2Signature   = "BZh"
	bzip2MagicLength = 10
)

func detectCompression(prefix string) Compression {
	switch {
	case strings.HasPrefix(prefix, "\x1f\x8b\x08"):
		return Gzip
	case prefix == "\x28\xb5\x2f\xfd", prefix == "\x50\x2a\x4d\x18": // pzstd starts with a skippable frame
		return Zstd
	case len(prefix) == bzip2MagicLength && (prefix[4:] == "1AY&SY" || prefix[4:] == "\x17\x72\x45\x38\x50\x90"): // a block, or the end
		return Bzip2
	}
	return uncompressed
}

// Compressed reports whether a path or URL has a gzip, zstd or bzip2 extension.
func Compressed(name string) bool { return getCompressionByExt(name) != uncompressed }

// Decompress decompresses r as the extension of name says, or passes it through.
// Closing the result does not close r.
func Decompress(name string, r io.Reader) (io.ReadCloser, error) {
	return getCompressionByExt(name).NewReader(r)
}

// NewReader decompresses r. Closing the result does not close r.
func (c Compression) NewReader(r io.Reader) (reader io.ReadCloser, err error) {
	switch c {
	case Gzip:
		reader, err = gzip.NewReader(r)
	case Bzip2:
		reader = io.NopCloser(bzip2.NewReader(r))
	case Zlib:
		reader, err = zlib.NewReader(r)
	case Zstd:
		// The window is the largest that the zstd command accepts by default.
		var decoder *zstd.Decoder
		decoder, err = zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		reader = decoder.IOReadCloser()
	default:
		return io.NopCloser(r), nil
	}
	if err != nil {
		return nil, c.wrapError(err)
	}
	return decompressor{reader, c}, nil
}

// wrapError never returns io.EOF or io.ErrUnexpectedEOF, which a caller of
// io.ReadFull would take for the end of the data.
func (c Compression) wrapError(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the %s data is cut short", c)
	}
	return fmt.Errorf("cannot unpack the %s data: %w", c, err)
}

type decompressor struct {
	io.ReadCloser
	format Compression
}

func (d decompressor) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		err = d.format.wrapError(err)
	}
	return n, err
}
