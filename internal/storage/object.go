package storage

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"datastash/internal/base/mem"
	"datastash/internal/storage/charset"
)

// MagicBytes is the length of Object.Magic.
const MagicBytes = 16

// Object is a source whose text can be read more than once, from any offset.
// Offsets count bytes of the text: decompressed, in UTF-8, without a BOM. As JSON
// it loses the copy of a stream.
type Object struct {
	// Location is a path, a URL or "-". Name is how it may be shown.
	Location string `json:"source"`
	Name     string `json:"name"`
	// Version is the source's when it was opened. Any other is refused.
	Version  string `json:"source_version,omitempty"`
	Encoding string `json:"encoding,omitempty"`
	// Seekable says that the source is the text itself after BOMLength bytes, so
	// that a range can be read without what precedes it.
	Seekable  bool  `json:"plain,omitempty"`
	BOMLength int64 `json:"lead,omitempty"`

	// Magic is the first bytes after decompression. Charset names the encoding
	// that is used, once text has been read. TextSize is 0 if it is not known.
	Magic, Charset string `json:"-"`
	TextSize       int64  `json:"-"`
	// Response is Metadata.Response.
	Response *Response `json:"-"`

	// spool is a copy of a stream's bytes or, if isConverted, a text that replaces the source's.
	spool       *Spooled
	isConverted bool
	first       *firstRead
}

// firstRead is the open source, from which the prefix and then the first pass are read.
type firstRead struct {
	closer io.Closer
	raw    *bufio.Reader
	text   io.Reader
	// size is that of the raw bytes if they are not compressed, and otherwise negative.
	size       int64
	prefix     []byte
	err        error // io.EOF if prefix is the whole text
	isConsumed bool
}

// OpenObject opens a source whose declared encoding is encoding, and copies it
// to disk if it is a stream. Close the object when it is done.
func OpenObject(ctx context.Context, location, encoding string, o Options) (*Object, error) {
	source, err := Open(ctx, location, o)
	if err != nil {
		return nil, err
	}
	object := &Object{Location: location, Name: source.Name, Version: source.Version, Encoding: cmp.Or(encoding, source.Response.getCharset()), Response: source.Response}
	size := source.Size
	if source.Compressed || source.IsSequential {
		size = -1
	}
	if source.Regular {
		err = object.start(source, size)
	} else {
		defer source.Close()
		if object.spool, err = Spool(source); err == nil {
			err = object.start(io.NopCloser(object.spool.Reader()), size)
		}
	}
	if err != nil {
		object.Close()
		return nil, object.WrapError(err)
	}
	return object, nil
}

// NewStreamObject returns an object that reads r, and allows one pass over its text.
func NewStreamObject(name, encoding string, r io.Reader) (*Object, error) {
	object := &Object{Location: name, Name: name, Encoding: encoding}
	return object, object.start(io.NopCloser(r), -1)
}

// NewSpooledObject returns an object that reads, and owns, the copy of a stream.
func NewSpooledObject(ctx context.Context, name, encoding string, spool *Spooled) (*Object, error) {
	object := &Object{Location: name, Name: name, Encoding: encoding, spool: spool}
	source, err := spool.Open(ctx, name, Options{})
	if err != nil {
		return object, err
	}
	defer source.Close()
	if source.Compressed {
		defer spool.Close()
		if object.spool, err = Spool(source); err != nil {
			return object, err
		}
	}
	return object, object.start(io.NopCloser(object.spool.Reader()), object.spool.Size)
}

// NewTextObject returns an object whose UTF-8 text is in memory.
func NewTextObject(name, text string) *Object {
	return &Object{Name: name, first: &firstRead{closer: io.NopCloser(nil), prefix: mem.Bytes(text), err: io.EOF}}
}

func (o *Object) start(raw io.ReadCloser, size int64) error {
	o.first = &firstRead{closer: raw, raw: bufio.NewReaderSize(raw, MagicBytes), size: size}
	magic, err := o.first.raw.Peek(MagicBytes)
	o.Magic = string(magic)
	if err == io.EOF {
		return nil
	}
	return err
}

// WrapError names the object in err.
func (o *Object) WrapError(err error) error { return &objectError{o.Name, err} }

type objectError struct {
	name string
	error
}

func (e *objectError) Error() string { return e.name + ": " + e.error.Error() }
func (e *objectError) Unwrap() error { return e.error }

// OpenRaw returns the decompressed bytes. It must not follow ReadPrefix.
func (o *Object) OpenRaw(ctx context.Context) (io.ReadCloser, error) {
	if first := o.first; first != nil && !first.isConsumed {
		first.isConsumed = true
		return io.NopCloser(first.raw), nil
	}
	if o.spool != nil {
		return io.NopCloser(o.spool.Reader()), nil
	}
	return Open(ctx, o.Location, Options{Version: o.Version})
}

// ReplaceText makes text, which is in UTF-8, the text of the object, which then owns it.
func (o *Object) ReplaceText(text *Spooled) {
	o.Close()
	o.spool, o.isConverted, o.Seekable, o.BOMLength, o.TextSize, o.Charset = text, true, false, 0, text.Size, "UTF-8"
}

// IsConverted reports whether ReplaceText has been called.
func (o *Object) IsConverted() bool { return o.isConverted }

// IsSpooled reports whether the object is read from a temporary copy.
func (o *Object) IsSpooled() bool { return o.spool != nil }

// ReadPrefix returns the start of the text: all of it if isComplete, and otherwise
// enough for isSufficient. The object keeps it, and the source open, until Release.
func (o *Object) ReadPrefix(ctx context.Context, isSufficient func(prefix string) bool) (prefix string, isComplete bool, err error) {
	if o.first == nil {
		text, err := o.OpenText(ctx, 0, -1)
		if err != nil {
			return "", false, err
		}
		o.first = &firstRead{closer: text, text: text}
	}
	f := o.first
	if f.text == nil && f.err == nil {
		var info charset.Info
		f.text, info, f.err = charset.NewReader(f.raw, o.Encoding)
		o.Charset, o.Seekable = info.Name, info.PassThrough && f.size >= 0
		if o.Seekable {
			o.BOMLength, o.TextSize = int64(info.BOMLength), f.size-int64(info.BOMLength)
		}
	}
	for f.err == nil && !f.isConsumed && !isSufficient(mem.String(f.prefix)) {
		size := len(f.prefix)
		f.prefix = slices.Grow(f.prefix, max(size, 4<<10))
		var count int
		count, f.err = Fill(f.text, f.prefix[size:size+max(size, 4<<10)])
		f.prefix = f.prefix[:size+count]
	}
	if f.err != io.EOF {
		err = f.err
	}
	return mem.String(f.prefix), f.err == io.EOF, err
}

// OpenText returns the text from the offset from up to the offset to, or to its end if to is negative.
func (o *Object) OpenText(ctx context.Context, from, to int64) (io.ReadCloser, error) {
	text, closer, offset, err := o.openNear(ctx, from, to)
	if err != nil {
		return nil, err
	}
	r := &textRange{ctx: ctx, Closer: closer, text: text, offset: offset, end: to}
	if _, err := io.CopyN(io.Discard, r, from-offset); err != nil && err != io.EOF {
		closer.Close()
		return nil, err
	}
	return r, nil
}

// openNear returns the text from offset on, which is at most from.
func (o *Object) openNear(ctx context.Context, from, to int64) (text io.Reader, closer io.Closer, offset int64, err error) {
	closer = io.NopCloser(nil)
	switch f := o.first; {
	case f != nil && f.err == io.EOF:
		offset = min(from, int64(len(f.prefix)))
		return strings.NewReader(mem.String(f.prefix[offset:])), closer, offset, nil
	case f != nil && f.text != nil && !f.isConsumed && (from == 0 || !o.Seekable):
		f.isConsumed = true
		return io.MultiReader(strings.NewReader(mem.String(f.prefix)), f.text), closer, 0, nil
	case o.spool != nil && (o.isConverted || o.Seekable):
		return io.NewSectionReader(o.spool.Reader(), o.BOMLength+from, o.spool.Size), closer, from, nil
	case o.Seekable:
		source, err := Open(ctx, o.Location, Options{Version: o.Version, Offset: o.BOMLength + from, Length: max(to-from, 0)})
		return source, source, from, err
	}
	raw, err := o.OpenRaw(ctx)
	if err != nil {
		return nil, nil, 0, err
	}
	if text, _, err = charset.NewReader(raw, o.Encoding); err != nil {
		raw.Close()
	}
	return text, raw, 0, err
}

// textRange ends at an offset, and fails if the text ends before that.
type textRange struct {
	ctx context.Context
	io.Closer
	text        io.Reader
	offset, end int64
}

func (r *textRange) Read(p []byte) (int, error) {
	if r.end >= 0 {
		p = p[:max(min(int64(len(p)), r.end-r.offset), 0)]
	}
	if err := r.ctx.Err(); err != nil {
		return 0, err
	} else if len(p) == 0 {
		return 0, io.EOF
	}
	count, err := r.text.Read(p)
	r.offset += int64(count)
	if err == io.EOF && r.offset < r.end {
		err = ErrChanged
	}
	return count, err
}

// CheckUnchanged returns ErrChanged if the source was written to since it was opened.
func (o *Object) CheckUnchanged(ctx context.Context) error {
	if o.spool != nil || !IsLocal(o.Location) {
		return nil
	}
	if _, _, isMember := SplitMember(o.Location); isMember {
		source, err := Open(ctx, o.Location, Options{Version: o.Version})
		if errors.Is(err, ErrChanged) {
			return ErrChanged
		} else if err == nil {
			source.Close()
		}
	}
	if info, err := os.Stat(o.Location); err == nil && o.Version != "" && formatVersion(info) != o.Version {
		return ErrChanged
	}
	return nil
}

// Release closes the source and frees the prefix. The text can still be read.
func (o *Object) Release() {
	if o.first != nil {
		o.first.closer.Close() // it was only read
		o.first = nil
	}
}

// Close is Release, and deletes the copy of a stream.
func (o *Object) Close() error {
	o.Release()
	spool := o.spool
	o.spool, o.isConverted = nil, false
	if spool == nil {
		return nil
	}
	return spool.Close()
}
