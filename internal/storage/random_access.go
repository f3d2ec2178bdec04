package storage

import (
	"context"
	"io"
	"os"
)

// RandomAccess is the decompressed bytes of an object, which several goroutines may read at once.
type RandomAccess struct {
	*io.SectionReader
	io.Closer
}

// OpenRandomAccess reads a local file directly, and copies any other source to disk. It must not
// follow ReadPrefix. A copy that is made before Release serves later calls too.
func (o *Object) OpenRandomAccess(ctx context.Context) (RandomAccess, error) {
	if o.spool != nil {
		return RandomAccess{o.spool.Reader(), io.NopCloser(nil)}, nil
	}
	if access, isLocal := o.openLocalFile(ctx); isLocal {
		return access, nil
	}
	raw, err := o.OpenRaw(ctx)
	if err != nil {
		return RandomAccess{}, err
	}
	defer raw.Close()
	spool, err := Spool(raw)
	if err != nil {
		return RandomAccess{}, err
	}
	if o.first == nil {
		return RandomAccess{spool.Reader(), spool}, nil
	}
	o.spool = spool
	return o.OpenRandomAccess(ctx)
}

// openLocalFile reports false unless the object is a local file that is unchanged and not compressed.
func (o *Object) openLocalFile(ctx context.Context) (access RandomAccess, isLocal bool) {
	if _, _, isMember := SplitMember(o.Location); isMember || o.Version == "" || !IsLocal(o.Location) {
		return access, false
	}
	source, err := Open(ctx, o.Location, Options{Version: o.Version})
	if err != nil {
		return access, false
	}
	defer source.Close()
	if source.Compressed || !source.Regular {
		return access, false
	}
	file, err := os.Open(o.Location)
	if err != nil {
		return access, false
	}
	return RandomAccess{io.NewSectionReader(file, 0, source.Size), file}, true
}
