package output

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"uuid"

	"github.com/klauspost/compress/gzip"

	"datastash/event"
	"datastash/internal/base/retry"
	"datastash/internal/connector/httpclient"
	"datastash/internal/storage/s3fs"
	"datastash/internal/storage/state"
	"datastash/plugin"
)

type s3Options struct {
	Bucket   string          `opt:"bucket,required" doc:"The bucket's name."`
	Prefix   *event.Template `opt:"prefix" doc:"The directory of the objects. It may contain %{field} and %{+yyyy/MM/dd}."`
	Codec    *plugin.Codec   `opt:"codec" default:"line" doc:"How each event is written."`
	Encoding string          `opt:"encoding" default:"none" enum:"none,gzip" doc:"The compression of the objects."`
	Tags     []string        `opt:"tags" doc:"Words to put in each object's name."`

	Rotation   string  `opt:"rotation_strategy" default:"size_and_time" enum:"size_and_time,size,time" doc:"Which limits complete an object."`
	MaxSize    int64   `opt:"size_file" default:"5242880" min:"0" doc:"The uncompressed bytes at which an object is complete."`
	MaxMinutes float64 `opt:"time_file" default:"15" doc:"The minutes after its first row at which an object is complete."`

	Directory    string        `opt:"temporary_directory" doc:"Where rows wait for their upload, by default in the state directory."`
	Restore      bool          `opt:"restore" default:"true" doc:"Upload the rows that an earlier run left there."`
	CheckAccess  bool          `opt:"validate_credentials_on_root_bucket" default:"true" doc:"Write and delete an empty object at the bucket's root before reading any row."`
	RetryCount   *int          `opt:"retry_count" min:"0" doc:"How often a failed upload is repeated before the run fails. By default give_up_after decides."`
	RetryDelay   time.Duration `opt:"retry_delay" default:"1" doc:"The first delay between those attempts."`
	ACL          string        `opt:"canned_acl" default:"private" enum:"private,public-read,public-read-write,authenticated-read,aws-exec-read,bucket-owner-read,bucket-owner-full-control,log-delivery-write" doc:"The objects' access control list."`
	StorageClass string        `opt:"storage_class" default:"STANDARD" enum:"STANDARD,REDUCED_REDUNDANCY,STANDARD_IA,ONEZONE_IA,INTELLIGENT_TIERING,GLACIER_IR" doc:"The objects' storage class."`
	Encrypt      bool          `opt:"server_side_encryption" doc:"Request server-side encryption."`
	Algorithm    string        `opt:"server_side_encryption_algorithm" default:"AES256" enum:"AES256,aws:kms" doc:"The kind of that encryption."`
	KMSKeyID     string        `opt:"ssekms_key_id" doc:"The key for aws:kms, by default the account's."`
	Signature    string        `opt:"signature_version" enum:"v4" doc:"Only v4 is supported."`

	s3fs.ClientOptions
	retry.Options
}

func init() {
	plugin.RegisterOutput(plugin.Doc{
		Name:    "s3",
		Summary: "Uploads events to an S3 bucket, as objects that appear whole or not at all.",
		Details: "Objects are named as Logstash names them: `PREFIX/ls.s3.UUID.2027-01-08T09.30.part0.txt`. " +
			"Until an object is complete, its rows are in a local file, where they are saved together with the input's position. " +
			"The end of a run uploads them all. After a crash or an outage the next run does, each exactly once, so that directory must persist. " +
			"[Storage](../storage.md#s3) describes the credentials.",
		Example: `s3 { bucket => "archive" prefix => "web/%{+yyyy/MM/dd}" codec => json_lines encoding => "gzip" }`,
		Ignored: []string{"upload_workers_count", "upload_queue_size", "upload_multipart_threshold", "use_aws_bundled_ca"},
	}, newS3Output)
}

// s3MaxPrefixLength leaves room for the object's name in a key of 1,024 bytes.
const s3MaxPrefixLength = 800

type s3Output struct {
	s3Options
	env        *plugin.Env
	fileSystem *s3fs.FS
	retrier    *retry.Retrier
	headers    map[string]string

	lock         io.Closer
	stopRotation func()

	// mutex guards the rest, and is held during uploads, which is the back-pressure.
	mutex sync.Mutex
	// filling has the files that take rows, by route. complete has those that await their upload.
	filling   map[string]*s3StagedFile
	complete  []*s3StagedFile
	partCount int
}

func newS3Output(env *plugin.Env, options s3Options) (plugin.Output, error) {
	o := &s3Output{s3Options: options, env: env, filling: map[string]*s3StagedFile{}, headers: map[string]string{}}
	switch {
	case o.Rotation != "time" && o.MaxSize == 0:
		return nil, plugin.BadOption("size_file", "size_file must be positive").WithHint(`to ignore sizes, set rotation_strategy => "time"`)
	case o.Rotation != "size" && o.MaxMinutes <= 0:
		return nil, plugin.BadOption("time_file", "time_file must be positive").WithHint(`to ignore times, set rotation_strategy => "size"`)
	case o.KMSKeyID != "" && (!o.Encrypt || o.Algorithm != "aws:kms"):
		return nil, plugin.BadOption("ssekms_key_id", `ssekms_key_id needs server_side_encryption => true and server_side_encryption_algorithm => "aws:kms"`)
	}
	setHeader := func(name, value string, isSet bool) {
		if isSet {
			o.headers[name] = value
		}
	}
	setHeader("Content-Encoding", o.Encoding, o.Encoding == "gzip")
	setHeader("X-Amz-Acl", o.ACL, o.ACL != "private")
	setHeader("X-Amz-Storage-Class", o.StorageClass, o.StorageClass != "STANDARD")
	setHeader("X-Amz-Server-Side-Encryption", o.Algorithm, o.Encrypt)
	setHeader("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id", o.KMSKeyID, o.KMSKeyID != "")
	o.retrier = retry.New(o.Options, env.Log, func() bool { return env.Finite() })
	if o.retrier.Initial = o.RetryDelay; o.RetryCount != nil {
		o.retrier.Tries = *o.RetryCount + 1
	}
	o.fileSystem = s3fs.New(o.ClientOptions, httpclient.NewObjectTransport())
	return o, o.fileSystem.Check(o.Bucket)
}

func (o *s3Output) Open(ctx context.Context) (err error) {
	name := state.Name(o.env.PipelineID+"-"+o.env.ID, o.Endpoint, o.Bucket)
	if o.Directory, err = filepath.Abs(filepath.Join(cmp.Or(o.Directory, filepath.Join(o.env.DataDir, "s3")), name)); err != nil {
		return err
	}
	if err := os.MkdirAll(o.Directory, 0o700); err != nil {
		return err
	}
	if o.lock, err = state.Lock(o.Directory + ".lock"); err != nil {
		return fmt.Errorf("%w; if another pipeline writes to this bucket, give the s3 output an id", err)
	}
	if o.CheckAccess {
		location := s3fs.FormatLocation(o.Bucket, "datastash-access-test-"+uuid.New().String())
		if err := o.retrier.Do(ctx, func() error { return o.putObject(ctx, location, o.headers, strings.NewReader("")) }); err != nil {
			return fmt.Errorf("%w; if only a prefix is writable, set validate_credentials_on_root_bucket => false", err)
		}
		_ = o.fileSystem.Remove(ctx, location, "") // The permission to delete is optional.
	}
	if o.Restore {
		if o.complete, err = findS3StagedFiles(o.Directory); err != nil {
			return err
		}
	}
	rotationContext, cancel := context.WithCancel(o.env.RunContext())
	var rotation sync.WaitGroup
	o.stopRotation = func() {
		cancel()
		rotation.Wait()
	}
	rotation.Go(func() { o.rotatePeriodically(rotationContext) })
	return nil
}

// rotatePeriodically uploads complete objects while no rows arrive.
func (o *s3Output) rotatePeriodically(ctx context.Context) {
	for retry.Sleep(ctx, time.Second) == nil {
		o.mutex.Lock()
		err := o.uploadComplete(ctx, false)
		o.mutex.Unlock()
		if err != nil && ctx.Err() == nil {
			o.env.FailRun(err)
			return
		}
	}
}

// Encoder gives each row the route of its prefix and header, so that an object has one header.
func (o *s3Output) Encoder() plugin.Encoder {
	fit := headerFit{ownNames: o.Codec.OwnNames}
	var header, route []byte
	return plugin.EncoderFunc(func(c *plugin.Chunk, e *event.Event) error {
		if o.Codec.Header != nil && (fit.changed(e) || len(c.Rows) == 0) {
			header = o.Codec.Header(header[:0], e)
		}
		if route = route[:0]; o.Prefix != nil {
			route = o.Prefix.Append(route, e)
		}
		if len(route) > s3MaxPrefixLength || slices.Contains(route, fileRouteSeparator[0]) {
			return fmt.Errorf("the prefix must have at most %d bytes, and no NUL", s3MaxPrefixLength)
		}
		route = append(append(route, fileRouteSeparator...), header...)
		c.SetRoute(route)
		c.Data = o.Codec.Encode(c.Data, e)
		return nil
	})
}

func (o *s3Output) Write(ctx context.Context, d *plugin.Delivery) (err error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if err := o.uploadComplete(ctx, false); err != nil {
		return err
	}
	for _, c := range d.Chunks {
		for first := 0; first < len(c.Rows); {
			route := c.Rows[first].Route
			file := o.filling[route]
			if file == nil {
				if file, err = o.startFile(route); err != nil {
					return err
				}
			}
			end := first
			for ; end < len(c.Rows) && c.Rows[end].Route == route && (end == first || !o.isFull(file)); end++ {
				file.size += int64(len(c.Bytes(end, end+1)))
			}
			d.Append(plugin.File{Path: file.path, Mode: 0o600, Header: file.header}, c.Bytes(first, end))
			if first = end; o.isFull(file) {
				o.completeFile(route)
			}
		}
	}
	return nil
}

func (o *s3Output) isFull(file *s3StagedFile) bool {
	return o.Rotation != "time" && file.size >= o.MaxSize
}

func (o *s3Output) completeFile(route string) {
	o.complete = append(o.complete, o.filling[route])
	delete(o.filling, route)
}

func (o *s3Output) startFile(route string) (*s3StagedFile, error) {
	prefix, header, _ := strings.Cut(route, fileRouteSeparator)
	id, now := uuid.New().String(), time.Now()
	name := "ls.s3." + id + now.Format(".2006-01-02T15.04")
	if len(o.Tags) > 0 {
		name += ".tag_" + strings.Join(o.Tags, ".")
	}
	if name += fmt.Sprintf(".part%d.txt", o.partCount); o.Encoding == "gzip" {
		name += ".gz"
	}
	file := &s3StagedFile{
		Version: s3StagedFileVersion, Key: normalizeS3Prefix(prefix) + name, Headers: o.headers,
		path: filepath.Join(o.Directory, id+s3RowsExtension), header: header, size: int64(len(header)), startTime: now,
	}
	o.partCount++
	o.filling[route] = file
	return file, file.saveDescription()
}

// normalizeS3Prefix returns prefix with a final slash. Whatever an event's field
// holds, the result has no empty, . or .. element.
func normalizeS3Prefix(prefix string) (normalized string) {
	prefix = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == unicode.ReplacementChar || strings.ContainsRune("^`><\\", r) {
			return '_'
		}
		return r
	}, prefix)
	for element := range strings.SplitSeq(prefix, "/") {
		if element == "." || element == ".." {
			normalized += strings.Repeat("_", len(element)) + "/"
		} else if element != "" {
			normalized += element + "/"
		}
	}
	return normalized
}

// uploadComplete uploads the complete files or, if isFinal, all.
func (o *s3Output) uploadComplete(ctx context.Context, isFinal bool) error {
	for route, file := range o.filling {
		if isFinal || o.Rotation != "size" && time.Since(file.startTime).Minutes() >= o.MaxMinutes {
			o.completeFile(route)
		}
	}
	for len(o.complete) > 0 && (isFinal || o.complete[0].isWritten()) {
		file := o.complete[0]
		if err := o.retrier.Do(ctx, func() error { return o.uploadFile(ctx, file) }); err != nil {
			return fmt.Errorf("%w; the rows stay in %s for the next run", err, o.Directory)
		}
		o.complete = o.complete[1:]
		if err := file.remove(); err != nil {
			return err
		}
	}
	return nil
}

func (o *s3Output) uploadFile(ctx context.Context, file *s3StagedFile) error {
	rows, err := os.Open(file.path)
	if err != nil {
		return retry.Permanent(err)
	}
	defer rows.Close()
	return o.putObject(ctx, s3fs.FormatLocation(o.Bucket, file.Key), file.Headers, rows)
}

func (o *s3Output) putObject(ctx context.Context, location string, headers map[string]string, content io.Reader) error {
	object, err := o.fileSystem.CreateWithHeaders(ctx, location, true, headers)
	if err != nil {
		return err
	}
	defer object.Close()
	if headers["Content-Encoding"] == "gzip" {
		compressor := gzip.NewWriter(object)
		_, err = io.Copy(compressor, content)
		err = cmp.Or(err, compressor.Close())
	} else {
		_, err = io.Copy(object, content)
	}
	if err != nil {
		return err
	}
	return object.Commit()
}

func (o *s3Output) Finish(ctx context.Context) error {
	o.stopRotation()
	return o.uploadComplete(context.WithoutCancel(ctx), true)
}

func (o *s3Output) Close() error {
	if o.stopRotation != nil {
		o.stopRotation()
	}
	if o.lock == nil {
		return nil
	}
	return o.lock.Close()
}
