package input

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"datastash/internal/base/regex"
	"datastash/internal/base/retry"
	"datastash/internal/connector/httpclient"
	"datastash/internal/storage/s3fs"
	"datastash/plugin"
)

type s3Options struct {
	Bucket  string        `opt:"bucket,required" doc:"The bucket's name."`
	Prefix  string        `opt:"prefix" doc:"Read only the keys that start with this text."`
	Exclude *regex.Regexp `opt:"exclude_pattern" doc:"A regular expression for the keys to omit."`
	Codec   *plugin.Codec `opt:"codec" default:"plain" doc:"How each line becomes an event."`

	Watch             bool          `opt:"watch_for_new_files" default:"true" doc:"List the bucket again after each interval. --once turns this off."`
	Interval          time.Duration `opt:"interval" default:"60" doc:"The time between listings."`
	SincedbPath       string        `opt:"sincedb_path" doc:"The file that keeps positions, by default in the state directory. \"/dev/null\" keeps none. A Logstash sincedb is taken over."`
	IncludeProperties bool          `opt:"include_object_properties" doc:"Add last_modified, content_length, content_type, etag and metadata to [@metadata][s3]."`

	BackupBucket    string `opt:"backup_to_bucket" doc:"Copy each delivered object to this bucket, which is created if it is missing."`
	BackupPrefix    string `opt:"backup_add_prefix" doc:"Text to put before the key of that copy."`
	BackupDirectory string `opt:"backup_to_dir" doc:"Copy each delivered object to its key below this local directory."`
	Delete          bool   `opt:"delete" doc:"Delete each object once its rows are delivered and its backups are made."`

	s3fs.ClientOptions
	retry.Options
}

func init() {
	plugin.RegisterInput(plugin.Doc{
		Name:    "s3",
		Summary: "Reads the objects in an S3 bucket.",
		Details: "Objects are read oldest first, and gzip, zstd and bzip2 are recognized by content. `[@metadata][s3][key]` holds the key. " +
			"Each object has its own position, which advances after delivery, so a killed run continues within the object and a late upload is never missed. " +
			"An object that is replaced by a longer one with the same start continues after its old end; any other replacement is read whole. " +
			"The `#Version` and `#Fields` lines that start a CloudFront log become fields. " +
			"[Storage](../storage.md#s3) describes the credentials.",
		Example: `s3 { bucket => "logs" prefix => "web/" }`,
		Ignored: []string{"temporary_directory", "gzip_pattern", "cutoff_second", "use_aws_bundled_ca"},
	}, newS3Input)
}

// s3PositionLifetime is how long after it was read the position of a deleted object is kept.
const s3PositionLifetime = 14 * 24 * time.Hour

type s3Input struct {
	s3Options
	env        *plugin.Env
	fileSystem *s3fs.FS
	retrier    *retry.Retrier
	store      plugin.Positions
	// logstashTime is the modification time up to which Logstash has read the bucket.
	logstashTime time.Time
}

func newS3Input(env *plugin.Env, o s3Options) (plugin.Input, error) {
	in := &s3Input{s3Options: o, env: env, fileSystem: s3fs.New(o.ClientOptions, httpclient.NewObjectTransport())}
	in.Watch = o.Watch && !env.Once
	in.retrier = retry.New(o.Options, env.Log, func() bool { return !in.Watch })
	switch {
	case o.BackupBucket == o.Bucket && (o.BackupPrefix == "" || strings.HasPrefix(o.Prefix, o.BackupPrefix)):
		return nil, plugin.BadOption("backup_to_bucket", "a backup in the same bucket needs a backup_add_prefix with which prefix does not start")
	case o.BackupBucket == "" && o.BackupPrefix != "":
		return nil, plugin.BadOption("backup_add_prefix", "backup_add_prefix needs backup_to_bucket")
	case o.Interval <= 0:
		return nil, plugin.BadOption("interval", "interval must be positive")
	}
	return in, in.fileSystem.Check(o.Bucket)
}

func (in *s3Input) Traits() plugin.InputTraits {
	return plugin.InputTraits{Finite: !in.Watch, ReadsWholeFiles: true}
}

func (in *s3Input) Open(context.Context) (err error) {
	if in.SincedbPath != "" {
		backupPath := in.SincedbPath + ".logstash"
		if !readLogstashTime(in.SincedbPath).IsZero() {
			if err := os.Rename(in.SincedbPath, backupPath); err != nil {
				return err
			}
		}
		in.logstashTime = readLogstashTime(backupPath)
	}
	in.store, err = in.env.Positions(in.SincedbPath, in.Endpoint+" "+in.getLocation(in.Prefix))
	return err
}

// readLogstashTime returns the time in a sincedb of Logstash's s3 input, or the zero time.
func readLogstashTime(path string) time.Time {
	data, _ := os.ReadFile(path) // Opening the positions reports an unreadable file.
	for _, layout := range []string{"2006-01-02 15:04:05 -0700", "2006-01-02 15:04:05 UTC", time.RFC3339} {
		if parsed, err := time.Parse(layout, strings.TrimSpace(string(data))); err == nil {
			return parsed
		}
	}
	return time.Time{}
}

func (in *s3Input) getLocation(key string) string { return s3fs.FormatLocation(in.Bucket, key) }

func (in *s3Input) Run(ctx context.Context, sink plugin.Sink) error {
	for {
		if err := in.readNewObjects(ctx, sink); ctx.Err() != nil {
			return nil
		} else if err != nil || !in.Watch {
			return err
		}
		if retry.Sleep(ctx, in.Interval) != nil {
			return nil
		}
	}
}

// readNewObjects lists the bucket once. An unreadable object does not keep the others from being read.
func (in *s3Input) readNewObjects(ctx context.Context, sink plugin.Sink) error {
	var objects []s3fs.ObjectInfo
	err := in.retrier.Do(ctx, func() error {
		objects = objects[:0]
		return in.fileSystem.ListObjects(ctx, in.getLocation(in.Prefix), true, func(info s3fs.ObjectInfo) { objects = append(objects, info) })
	})
	if err != nil {
		return fmt.Errorf("cannot list %s: %w", in.getLocation(in.Prefix), err)
	}
	slices.SortStableFunc(objects, func(a, b s3fs.ObjectInfo) int { return a.LastModified.Compare(b.LastModified) })
	positions, err := in.loadPositions()
	if err != nil {
		return err
	}
	var failures error
	for _, info := range objects {
		location := in.getLocation(info.Key)
		position := positions[location]
		delete(positions, location)
		if position.IsDone && position.ETag == info.ETag || in.isExcluded(info) {
			continue
		}
		object := &s3Object{input: in, sink: sink, info: info, location: location, position: position}
		if err = object.process(ctx); err == nil {
			continue
		}
		if err := cmp.Or(ctx.Err(), sink.Drain()); err != nil {
			return err
		}
		if err = fmt.Errorf("%s: %w", location, err); in.Watch {
			in.env.Log.Warn(err.Error() + "; trying again after the next listing")
		} else {
			failures = errors.Join(failures, err)
		}
	}
	for location, position := range positions {
		if time.Since(position.StartTime) > s3PositionLifetime {
			failures = errors.Join(failures, in.store.Put(location, nil))
		}
	}
	return cmp.Or(sink.Drain(), failures)
}

// loadPositions returns the positions of this input's objects, by location.
func (in *s3Input) loadPositions() (map[string]s3Position, error) {
	positions := map[string]s3Position{}
	for location, value := range in.store.All() {
		var position s3Position
		if !strings.HasPrefix(location, in.getLocation(in.Prefix)) {
			continue
		}
		if err := json.Unmarshal(value, &position); err != nil || position.Version != s3PositionVersion {
			return nil, fmt.Errorf("the position of %s needs a newer datastash", location)
		}
		positions[location] = position
	}
	return positions, nil
}

func (in *s3Input) isExcluded(info s3fs.ObjectInfo) bool {
	isBackup := in.BackupBucket == in.Bucket && strings.HasPrefix(info.Key, in.BackupPrefix)
	if isBackup || info.Size == 0 || !info.LastModified.Truncate(time.Second).After(in.logstashTime) {
		return true
	}
	if in.Exclude == nil {
		return false
	}
	isMatch, _ := in.Exclude.Match(info.Key) // After a timeout the object is read.
	return isMatch
}
