package s3fs

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"datastash/internal/base/retry"
	"datastash/internal/storage"
)

const (
	// The part size doubles after each partsPerSize parts, so that S3's 10,000 parts hold 5 TiB.
	initialPartSize = 8 << 20
	partsPerSize    = 1000
	// concurrentParts are uploaded while the next one fills.
	concurrentParts = 2
	abortTimeout    = 10 * time.Second
)

// Create implements storage.WritableFS.
func (f *FS) Create(ctx context.Context, location string, overwrite bool) (storage.AtomicWriter, error) {
	// Only Close abandons the upload, so that a stopped run may still commit.
	return f.CreateWithHeaders(context.WithoutCancel(ctx), location, overwrite, nil)
}

// CreateWithHeaders is Create for an object with headers such as X-Amz-Storage-Class.
// The upload fails when ctx ends.
func (f *FS) CreateWithHeaders(ctx context.Context, location string, overwrite bool, headers map[string]string) (storage.AtomicWriter, error) {
	o, err := f.parseLocation(location)
	w := &writer{fileSystem: f, object: o, name: storage.DisplayName(location), overwrite: overwrite, headers: headers}
	if err != nil {
		return nil, w.wrapError(err)
	}
	if !overwrite {
		// Credentials that may only write get 403 here, and Commit checks again.
		if _, err := o.client.StatObject(ctx, o.bucket, o.key, minio.StatObjectOptions{}); err == nil {
			return nil, storage.NewExistsError(location)
		} else if minio.ToErrorResponse(err).StatusCode == 0 {
			return nil, w.wrapError(err)
		}
	}
	w.ctx, w.cancel = context.WithCancel(ctx)
	w.uploads, w.uploadContext = errgroup.WithContext(w.ctx)
	w.uploads.SetLimit(concurrentParts)
	return w, nil
}

// writer sends a small object in one request, and a larger one as a multipart upload.
// minio's own PutObject would omit If-None-Match when it completes such an upload.
type writer struct {
	object
	fileSystem *FS
	name       string
	overwrite  bool
	headers    map[string]string

	ctx, uploadContext context.Context
	cancel             context.CancelFunc
	buffer             []byte
	// uploadID is set while a multipart upload is incomplete.
	uploadID string
	uploads  *errgroup.Group
	parts    []*minio.CompletePart
}

func (w *writer) wrapError(err error) error {
	return markPermanent(fmt.Errorf("cannot write %s: %w", w.name, w.fileSystem.explainError(err)), err)
}

func (w *writer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		partSize := initialPartSize << (len(w.parts) / partsPerSize)
		if len(w.buffer) >= partSize {
			if err := w.startPart(); err != nil {
				return len(p) - len(rest), w.wrapError(err)
			}
			w.buffer = make([]byte, 0, partSize)
		}
		count := min(len(rest), partSize-len(w.buffer))
		w.buffer, rest = append(w.buffer, rest[:count]...), rest[count:]
	}
	return len(p), nil
}

// startPart uploads the buffer in the background.
func (w *writer) startPart() (err error) {
	if w.uploadContext.Err() != nil {
		return context.Cause(w.uploadContext)
	}
	if w.uploadID == "" {
		if w.uploadID, err = w.client.NewMultipartUpload(w.ctx, w.bucket, w.key, minio.PutObjectOptions{UserMetadata: w.headers}); err != nil {
			return err
		}
	}
	part, data := &minio.CompletePart{PartNumber: len(w.parts) + 1}, w.buffer
	w.parts = append(w.parts, part)
	w.uploads.Go(func() error {
		options := minio.PutObjectPartOptions{Md5Base64: computeMD5(data), DisableContentSha256: true}
		uploaded, err := w.client.PutObjectPart(w.uploadContext, w.bucket, w.key, w.uploadID, part.PartNumber, bytes.NewReader(data), int64(len(data)), options)
		part.ETag = uploaded.ETag
		return err
	})
	return nil
}

// computeMD5 returns the Content-MD5 by which the server verifies data.
func computeMD5(data []byte) string {
	sum := md5.Sum(data)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (w *writer) Commit() error {
	defer w.Close()
	if w.uploadID != "" {
		if err := w.startPart(); err != nil {
			return w.wrapError(err)
		}
		if err := w.uploads.Wait(); err != nil {
			return w.wrapError(err)
		}
	}
	err := w.publish(!w.overwrite)
	if minio.ToErrorResponse(err).StatusCode == http.StatusNotImplemented && !w.overwrite {
		err = w.publish(false) // The service has no conditional writes, so the check in Create must do.
	}
	if minio.ToErrorResponse(err).StatusCode == http.StatusPreconditionFailed {
		return storage.NewExistsError(w.name)
	} else if err != nil {
		return w.wrapError(err)
	}
	w.uploadID = ""
	return nil
}

func (w *writer) publish(mustBeNew bool) (err error) {
	options := minio.PutObjectOptions{DisableContentSha256: true}
	if mustBeNew {
		options.SetMatchETagExcept("*")
	}
	if w.uploadID == "" {
		options.UserMetadata = w.headers
		_, err = w.client.PutObject(w.ctx, w.bucket, w.key, bytes.NewReader(w.buffer), int64(len(w.buffer)), computeMD5(w.buffer), "", options)
		return err
	}
	var parts []minio.CompletePart
	for _, part := range w.parts {
		parts = append(parts, *part)
	}
	_, err = w.client.CompleteMultipartUpload(w.ctx, w.bucket, w.key, w.uploadID, parts, options)
	return err
}

// Close aborts an incomplete multipart upload.
func (w *writer) Close() error {
	w.cancel()
	_ = w.uploads.Wait() // Write or Commit reports a part's error.
	uploadID := w.uploadID
	if w.uploadID = ""; uploadID == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), abortTimeout)
	defer cancel()
	if err := w.client.AbortMultipartUpload(ctx, w.bucket, w.key, uploadID); err != nil {
		return w.wrapError(err)
	}
	return nil
}

// Copy copies an object on the server, to a bucket that is created if it is missing.
// If the source's ETag is not etag, the error is storage.ErrChanged.
func (f *FS) Copy(ctx context.Context, source, destination, etag string) error {
	from, errFrom := f.parseLocation(source)
	to, errTo := f.parseLocation(destination)
	if err := errors.Join(errFrom, errTo); err != nil {
		return err
	}
	copyObject := func() error {
		_, err := to.client.ComposeObject(ctx, minio.CopyDestOptions{Bucket: to.bucket, Object: to.key},
			minio.CopySrcOptions{Bucket: from.bucket, Object: from.key, MatchETag: etag})
		return err
	}
	err := copyObject()
	if minio.ToErrorResponse(err).Code == minio.NoSuchBucket {
		if err = to.client.MakeBucket(ctx, to.bucket, minio.MakeBucketOptions{Region: f.provider.options.Region}); err == nil {
			err = copyObject()
		}
	}
	if minio.ToErrorResponse(err).StatusCode == http.StatusPreconditionFailed {
		return retry.Permanent(storage.ErrChanged)
	}
	return f.describeError(err)
}

// Remove deletes the object at location. Unless etag is empty, an object with another
// ETag stays, and the error is storage.ErrChanged.
func (f *FS) Remove(ctx context.Context, location, etag string) error {
	o, err := f.parseLocation(location)
	if err != nil {
		return err
	}
	if etag != "" {
		switch info, err := f.Stat(ctx, location); {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case !strings.EqualFold(info.ETag, etag):
			return retry.Permanent(storage.ErrChanged)
		}
	}
	return f.describeError(o.client.RemoveObject(ctx, o.bucket, o.key, minio.RemoveObjectOptions{}))
}
