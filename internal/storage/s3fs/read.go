package s3fs

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/minio/minio-go/v7"

	"datastash/internal/base/retry"
	"datastash/internal/storage"
)

// ObjectInfo describes an object.
type ObjectInfo = minio.ObjectInfo

// ListObjects calls visit for each object whose key starts with the key of location,
// page by page. Unless isRecursive, it omits the keys that have a further slash.
func (f *FS) ListObjects(ctx context.Context, location string, isRecursive bool, visit func(ObjectInfo)) error {
	o, err := f.parseLocation(location)
	if err != nil {
		return err
	}
	for info := range o.client.ListObjectsIter(ctx, o.bucket, minio.ListObjectsOptions{Prefix: o.key, Recursive: isRecursive}) {
		if info.Err != nil {
			return f.describeError(info.Err)
		}
		if !strings.HasSuffix(info.Key, "/") {
			visit(info)
		}
	}
	return ctx.Err() // The iterator ends silently when ctx does.
}

// Glob implements storage.FS. It takes a key that exists literally, whatever characters it contains.
func (f *FS) Glob(ctx context.Context, pattern string) (locations []string, err error) {
	o, err := f.parseLocation(pattern)
	wildcardIndex := strings.IndexAny(o.key, storage.GlobCharacters)
	if err != nil || wildcardIndex < 0 {
		return []string{pattern}, err
	}
	prefix, _, _ := strings.Cut(o.key[:wildcardIndex], `\`)
	isRecursive := strings.Contains(o.key[len(prefix):], "/") || strings.Contains(o.key, "**")
	isLiteral := false
	err = f.ListObjects(ctx, FormatLocation(o.bucket, prefix), isRecursive, func(info ObjectInfo) {
		isLiteral = isLiteral || info.Key == o.key
		if isMatch, _ := storage.MatchPath(o.key, info.Key); isMatch { // The pattern is validated below.
			locations = append(locations, FormatLocation(o.bucket, info.Key))
		}
	})
	if isLiteral {
		return []string{pattern}, err
	} else if !doublestar.ValidatePattern(o.key) {
		return nil, doublestar.ErrBadPattern
	}
	slices.Sort(locations)
	return locations, err
}

// List implements storage.DirectoryFS. A key is a directory if it ends in a slash, or
// if it names no object and other keys continue it with a slash.
func (f *FS) List(ctx context.Context, location string) (entries []storage.Entry, isDirectory bool, err error) {
	o, err := f.parseLocation(location)
	if err != nil {
		return nil, false, err
	}
	isDirectory = o.key == "" || strings.HasSuffix(o.key, "/")
	if !isDirectory {
		info, err := o.client.StatObject(ctx, o.bucket, o.key, minio.StatObjectOptions{})
		if err != nil && minio.ToErrorResponse(err).StatusCode == 0 {
			return nil, false, f.describeError(err)
		} else if err == nil && info.Size > 0 { // Some services describe a directory as an empty object.
			return nil, false, nil
		}
		o.key += "/"
	}
	err = f.ListObjects(ctx, FormatLocation(o.bucket, o.key), true, func(info ObjectInfo) {
		entries = append(entries, storage.Entry{Path: strings.TrimPrefix(info.Key, o.key)})
	})
	if !isDirectory && len(entries) == 0 {
		return nil, false, nil // Open reports what is wrong with the object.
	}
	return entries, true, err
}

// Stat describes the object at location.
func (f *FS) Stat(ctx context.Context, location string) (ObjectInfo, error) {
	o, err := f.parseLocation(location)
	if err != nil {
		return ObjectInfo{}, err
	}
	info, err := o.client.StatObject(ctx, o.bucket, o.key, minio.StatObjectOptions{})
	return info, f.describeError(err)
}

// Open implements storage.FS with Range requests. The version is the ETag.
func (f *FS) Open(ctx context.Context, location string, options storage.Options) (io.ReadCloser, storage.Metadata, error) {
	o, err := f.parseLocation(location)
	if err != nil {
		return nil, storage.Metadata{}, err
	}
	body, metadata, err := f.getRange(ctx, o, options)
	if err != nil {
		return nil, metadata, err
	}
	end := options.GetEnd(metadata.Size)
	reopen := func(offset int64) (io.ReadCloser, error) {
		body, _, err := f.getRange(ctx, o, storage.Options{Offset: offset, Length: end - offset, Version: metadata.Version})
		return body, err
	}
	return &storage.ResumingReader{Context: ctx, Body: body, Offset: options.Offset, End: end, Reopen: reopen}, metadata, nil
}

func (f *FS) getRange(ctx context.Context, o object, options storage.Options) (io.ReadCloser, storage.Metadata, error) {
	var request minio.GetObjectOptions
	if options.Length > 0 {
		request.Set("Range", "bytes="+strconv.FormatInt(options.Offset, 10)+"-"+strconv.FormatInt(options.Offset+options.Length-1, 10))
	} else if options.Offset > 0 {
		request.Set("Range", "bytes="+strconv.FormatInt(options.Offset, 10)+"-")
	}
	body, info, header, err := o.client.GetObject(ctx, o.bucket, o.key, request)
	if minio.ToErrorResponse(err).StatusCode == http.StatusRequestedRangeNotSatisfiable {
		body = http.NoBody
		info, err = o.client.StatObject(ctx, o.bucket, o.key, minio.StatObjectOptions{})
	}
	if err != nil {
		return nil, storage.Metadata{}, f.describeError(err)
	}
	metadata := storage.Metadata{Size: info.Size, Version: info.ETag, Regular: info.ETag != "", IsRange: options.Offset > 0}
	_, total, isPartial := strings.Cut(header.Get("Content-Range"), "/")
	if isPartial {
		metadata.Size, err = strconv.ParseInt(total, 10, 64)
	}
	switch {
	case options.Version != "" && options.Version != metadata.Version:
		err = storage.ErrChanged
	case err != nil || metadata.Size < 0:
		err = errors.New("the response has no size")
	case !isPartial && options.Offset > 0 && body != http.NoBody:
		err = errors.New("the server ignored the Range header")
	default:
		return body, metadata, nil
	}
	body.Close()
	return nil, metadata, retry.Permanent(err)
}
