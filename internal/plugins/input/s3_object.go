package input

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"path/filepath"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/storage"
	"datastash/internal/storage/s3fs"
	"datastash/plugin"
)

const s3PositionVersion = 1

// s3Position is how far one object has been delivered.
type s3Position struct {
	Version   int         `json:"version"`
	SourceID  string      `json:"source_id"`
	ETag      string      `json:"etag"`
	StartTime time.Time   `json:"start_time"`
	Mark      plugin.Mark `json:"mark"`
	// Size and Digest describe the decompressed content, once IsDone is set.
	IsDone bool   `json:"done,omitempty"`
	Size   int64  `json:"size,omitempty"`
	Digest string `json:"digest,omitempty"`
}

func (p s3Position) marshal() []byte {
	data, _ := json.Marshal(p) // plain fields cannot fail
	return data
}

// s3Object is one object that the s3 input reads.
type s3Object struct {
	input    *s3Input
	sink     plugin.Sink
	info     s3fs.ObjectInfo
	location string
	position s3Position
}

// process delivers the object's new rows, and then makes its backups and deletes it.
func (o *s3Object) process(ctx context.Context) error {
	in := o.input
	fields, isAvailable, err := o.buildFields(ctx)
	if err != nil || !isAvailable {
		return err
	}
	if o.position.ETag != o.info.ETag {
		if err := o.startPosition(ctx); err != nil {
			return err
		}
	}
	source := &plugin.Source{File: true, Name: o.location, ID: o.position.SourceID, Fields: fields}
	if err := o.readContent(ctx, func(content io.Reader) error { return o.sendRows(ctx, source, content) }); err != nil {
		return err
	}
	if in.Delete || in.BackupBucket != "" || in.BackupDirectory != "" {
		if err := o.sink.Drain(); err != nil {
			return err
		}
		if err := o.backUpAndDelete(ctx); err != nil {
			return err
		}
	}
	final := plugin.Position{Store: in.store, Key: o.location}
	if !in.Delete {
		final.Value = o.position.marshal()
	}
	return o.sink.Send(plugin.Block{Source: source, Codec: in.Codec, Position: final})
}

// buildFields returns the fields of the object's events. An archived object is not available until it is restored.
func (o *s3Object) buildFields(ctx context.Context) (fields []plugin.SourceField, isAvailable bool, err error) {
	addField := func(name string, value event.Value) {
		fields = append(fields, plugin.SourceField{Path: event.ParsePath("[@metadata][s3]" + name), Value: value})
	}
	addField("[key]", event.String(o.info.Key))
	isArchived := o.info.StorageClass == "GLACIER" || o.info.StorageClass == "DEEP_ARCHIVE"
	if !isArchived && !o.input.IncludeProperties {
		return fields, true, nil
	}
	info, err := o.input.fileSystem.Stat(ctx, o.location)
	if err != nil {
		return nil, false, err
	}
	if isArchived && (info.Restore == nil || info.Restore.OngoingRestore) {
		o.input.env.Log.Warn("skipped until it is restored from "+o.info.StorageClass, "file", o.location)
		return nil, false, nil
	}
	if o.input.IncludeProperties {
		addField("[last_modified]", event.String(info.LastModified.UTC().Format(time.RFC3339)))
		addField("[content_length]", event.Int(info.Size))
		addField("[content_type]", event.String(info.ContentType))
		addField("[etag]", event.String(`"`+info.ETag+`"`))
		for name, value := range info.UserMetadata {
			addField("[metadata]["+strings.ToLower(name)+"]", event.String(value))
		}
	}
	return fields, true, nil
}

// startPosition saves the position of a new or replaced object, so that its source ID survives a crash.
func (o *s3Object) startPosition(ctx context.Context) error {
	earlier := o.position
	o.position = s3Position{Version: s3PositionVersion, SourceID: plugin.NewID(), ETag: o.info.ETag, StartTime: time.Now()}
	if earlier.IsDone {
		hash := sha256.New()
		err := o.readContent(ctx, func(content io.Reader) error {
			_, err := io.Copy(hash, io.LimitReader(content, earlier.Size))
			return err
		})
		if err != nil {
			return err
		}
		if hex.EncodeToString(hash.Sum(nil)) == earlier.Digest {
			o.position.SourceID, o.position.Mark = earlier.SourceID, earlier.Mark
		}
	}
	if earlier.Version != 0 && o.position.SourceID != earlier.SourceID {
		o.input.env.Log.Info("it has been replaced, and is read from its start", "file", o.location)
	}
	return o.input.store.Put(o.location, o.position.marshal())
}

// readRaw calls read with the bytes of the object as it was listed.
func (o *s3Object) readRaw(ctx context.Context, read func(io.Reader) error) error {
	var raw io.ReadCloser
	err := o.input.retrier.Do(ctx, func() (err error) {
		raw, _, err = o.input.fileSystem.Open(ctx, o.location, storage.Options{Version: o.info.ETag})
		return err
	})
	if err != nil {
		return err
	}
	defer raw.Close()
	return read(raw)
}

// readContent is readRaw for the decompressed bytes.
func (o *s3Object) readContent(ctx context.Context, read func(io.Reader) error) error {
	return o.readRaw(ctx, func(raw io.Reader) error {
		content, err := storage.FromReader(ctx, o.location, raw)
		if err != nil {
			return errors.Unwrap(err) // The caller names the object.
		}
		defer content.Close()
		return read(content)
	})
}

// sendRows sends the rows after the position's mark, and completes o.position.
func (o *s3Object) sendRows(ctx context.Context, source *plugin.Source, content io.Reader) error {
	in, hash, start := o.input, sha256.New(), o.position
	counted := &io.LimitedReader{R: io.TeeReader(content, hash), N: math.MaxInt64}
	text := bufio.NewReader(counted)
	if in.Codec.Text {
		if end := o.parseCloudFrontHeader(text, source); start.Mark.Offset == 0 {
			start.Mark = end
		}
	}
	stream, err := plugin.OpenStream(ctx, o.sink, plugin.StreamConfig{
		Source: source, Codec: in.Codec, Table: true, From: start.Mark, Store: in.store, Key: o.location,
		Position: func(mark plugin.Mark) []byte {
			position := start
			position.Mark = mark
			return position.marshal()
		},
	})
	if err != nil {
		return err
	}
	if _, err := stream.ReadFrom(text); err != nil {
		stream.Abandon()
		return err
	}
	if err := stream.Close(nil); err != nil {
		return err
	}
	o.position.Mark, o.position.IsDone = stream.Mark(), true
	o.position.Size, o.position.Digest = math.MaxInt64-counted.N, hex.EncodeToString(hash.Sum(nil))
	return nil
}

// parseCloudFrontHeader adds the leading #Version and #Fields lines of text to the
// fields of source, and returns the mark after them. It consumes nothing.
func (o *s3Object) parseCloudFrontHeader(text *bufio.Reader, source *plugin.Source) (end plugin.Mark) {
	prefix, _ := text.Peek(text.Size()) // The source repeats an error.
	for line := range strings.Lines(string(prefix)) {
		name, value, _ := strings.Cut(line, ": ")
		if name != "#Version" && name != "#Fields" || !strings.HasSuffix(line, "\n") {
			break
		}
		name = strings.ToLower(name[1:])
		path := o.input.env.Field("cloudfront_"+name, "[@metadata][s3][cloudfront]["+name+"]")
		source.Fields = append(source.Fields, plugin.SourceField{Path: path, Value: event.String(strings.TrimSpace(value))})
		end = plugin.Mark{Offset: end.Offset + int64(len(line)), Line: end.Line + 1}
	}
	return end
}

func (o *s3Object) backUpAndDelete(ctx context.Context) error {
	in := o.input
	if in.BackupDirectory != "" {
		if err := o.readRaw(ctx, func(raw io.Reader) error { return o.saveCopy(ctx, raw) }); err != nil {
			return fmt.Errorf("cannot copy it to backup_to_dir: %w", err)
		}
	}
	if in.BackupBucket != "" {
		backup := s3fs.FormatLocation(in.BackupBucket, in.BackupPrefix+o.info.Key)
		if err := in.retrier.Do(ctx, func() error { return in.fileSystem.Copy(ctx, o.location, backup, o.info.ETag) }); err != nil {
			return fmt.Errorf("cannot copy it to %s: %w", backup, err)
		}
	}
	if in.Delete {
		if err := in.retrier.Do(ctx, func() error { return in.fileSystem.Remove(ctx, o.location, o.info.ETag) }); err != nil {
			return fmt.Errorf("cannot delete it: %w", err)
		}
	}
	return nil
}

func (o *s3Object) saveCopy(ctx context.Context, raw io.Reader) error {
	relative, err := filepath.Localize(path.Clean("/" + o.info.Key)[1:])
	if err != nil {
		return errors.New("its key is not a valid file name")
	}
	file, err := storage.Create(ctx, filepath.Join(o.input.BackupDirectory, relative), true)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.Copy(file, raw); err != nil {
		return err
	}
	return file.Commit()
}
