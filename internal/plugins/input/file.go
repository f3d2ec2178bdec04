package input

import (
	"cmp"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/config/options"
	"datastash/internal/connector/filetail"
	"datastash/plugin"
)

type fileOptions struct {
	Path          []string          `opt:"path,required" doc:"Files or globs, with *, ** and {a,b}. Names ending in .gz, .zst or .bz2 are decompressed."`
	Exclude       []string          `opt:"exclude" doc:"Globs of file names to leave out."`
	Mode          string            `opt:"mode" default:"tail" enum:"tail,read" doc:"tail follows files as they grow; read takes a file for complete once it has been unchanged for a second."`
	StartPosition string            `opt:"start_position" enum:"beginning,end" doc:"Where tail mode begins in the files of its very first start: end, or under --once beginning. Later files are read whole."`
	Codec         *plugin.Codec     `opt:"codec" default:"plain" doc:"How each line becomes an event."`
	Delimiter     options.Delimiter `opt:"delimiter" doc:"What ends a line, if not a newline."`

	SincedbPath string   `opt:"sincedb_path" doc:"The file that keeps positions, by default in the state folder. \"/dev/null\" keeps none. A Logstash sincedb is taken over."`
	CleanAfter  fileDays `opt:"sincedb_clean_after" default:"14" doc:"How long the position of a file that has gone is kept: days, or text such as \"2w\"."`

	StatInterval time.Duration  `opt:"stat_interval" default:"1" doc:"The time between polls. Where the system reports changes, they are seen at once."`
	IgnoreOlder  *time.Duration `opt:"ignore_older" doc:"Pass over what a file holds if it has not changed for so long."`
	CloseOlder   time.Duration  `opt:"close_older" default:"1 hour" doc:"Close a file that has been idle for so long. It is opened again when it grows."`
	MaxOpenFiles int            `opt:"max_open_files" default:"4095" min:"1" doc:"The most files to keep open; never more than half of the system's limit."`
	ChunkSize    int64          `opt:"file_chunk_size" default:"32768" min:"1" doc:"The bytes in a chunk; see file_chunk_count."`
	ChunkCount   int64          `opt:"file_chunk_count" min:"1" doc:"How many chunks to read of one file before the next has its turn; by default all."`
	SortBy       string         `opt:"file_sort_by" default:"last_modified" enum:"last_modified,path" doc:"The order in which files are read."`
	Direction    string         `opt:"file_sort_direction" default:"asc" enum:"asc,desc" doc:"The direction of that order."`

	CompletedAction string `opt:"file_completed_action" enum:"delete,log,log_and_delete" doc:"In read mode, what to do with a file once its rows are delivered. By default nothing; Logstash deletes it."`
	CompletedLog    string `opt:"file_completed_log_path" doc:"The file to which log adds each path."`
	ExitAfterRead   bool   `opt:"exit_after_read" doc:"In read mode, end after the files that are there at the start."`
	CheckArchives   bool   `opt:"check_archive_validity" doc:"Unpack each archive once before reading it, and send nothing of a damaged one."`
}

// fileDays is a duration whose bare numbers are days.
type fileDays time.Duration

func (d *fileDays) UnmarshalText(text []byte) error {
	if _, err := strconv.ParseFloat(string(text), 64); err == nil {
		text = append(text, 'd')
	}
	duration, err := options.ParseDuration(string(text))
	*d = fileDays(duration)
	return err
}

func init() {
	plugin.RegisterInput(plugin.Doc{
		Name:    "file",
		Summary: "Reads files, to their end or as they grow.",
		Details: "[Following files](../files.md) explains positions, rotation and last lines.",
		Example: `file { path => "exports/*.csv" start_position => "beginning" }`,
		Ignored: []string{"sincedb_write_interval", "discover_interval"},
	}, newFileInput)
}

// fileInput follows files. An empty sincedb means the state folder.
type fileInput struct {
	env      *plugin.Env
	sincedb  string
	config   filetail.Config
	follower *filetail.Follower
}

func newFileInput(env *plugin.Env, o fileOptions) (plugin.Input, error) {
	whole, logs := o.Mode == "read", strings.HasPrefix(o.CompletedAction, "log")
	c := filetail.Config{
		Globs: filetail.Globs{Exclude: o.Exclude}, Finite: env.Once || o.ExitAfterRead, Whole: whole,
		FromEnd:     !whole && (o.StartPosition == "end" || o.StartPosition == "" && !env.Once),
		IgnoreOlder: o.IgnoreOlder, Poll: o.StatInterval, CloseOlder: o.CloseOlder, ForgetAfter: time.Duration(o.CleanAfter),
		MaxOpen: o.MaxOpenFiles, Turn: min(o.ChunkSize, 1<<30) * min(o.ChunkCount, 1<<30), ByPath: o.SortBy == "path", Descending: o.Direction == "desc",
		CheckArchives: o.CheckArchives, Delete: whole && strings.HasSuffix(o.CompletedAction, "delete"),
		Codec: o.Codec, Delimiter: string(o.Delimiter), Fields: fileFields(env), Log: env.Log,
	}
	var errs []error
	for _, path := range o.Path {
		pattern, err := filetail.Pattern(path)
		if path == "" {
			err = errors.New("a path cannot be empty")
		}
		if c.Globs.Patterns = append(c.Globs.Patterns, pattern); err != nil {
			errs = append(errs, plugin.BadOption("path", "%v", err))
		}
	}
	if len(o.Path) == 0 {
		errs = append(errs, plugin.BadOption("path", "there is no path in the list"))
	}
	if o.ExitAfterRead && !whole {
		errs = append(errs, plugin.BadOption("exit_after_read", "exit_after_read needs read mode").WithHint(`add mode => "read", or run with --once`))
	}
	if whole && logs {
		if c.CompletedLog = o.CompletedLog; o.CompletedLog == "" {
			errs = append(errs, plugin.BadOption("file_completed_action", "there is no file to log to").WithHint("add file_completed_log_path"))
		}
	}
	for option, path := range map[string]string{"file_completed_log_path": c.CompletedLog, "sincedb_path": o.SincedbPath} {
		if absolute, err := filepath.Abs(path); path != "" && err == nil && len(errs) == 0 && c.Globs.Match(absolute) {
			errs = append(errs, plugin.BadOption(option, "this input would read %s as data", path).WithHint("keep it in another folder"))
		}
	}
	if info, err := os.Stat(o.SincedbPath); err == nil && info.IsDir() {
		errs = append(errs, plugin.BadOption("sincedb_path", "%s is a folder", o.SincedbPath).WithHint("name a file in it"))
	}
	if o.SincedbPath != "" {
		// The files that go with the positions are no data either.
		c.Globs.Exclude = append(c.Globs.Exclude, filepath.Base(o.SincedbPath)+".{lock,redo,new,logstash}")
	}
	return &fileInput{env: env, sincedb: cmp.Or(o.SincedbPath, logstashSincedb(env, o.Path)), config: c}, errors.Join(errs...)
}

// logstashSincedb returns the file in which Logstash has kept the positions for paths, if any.
func logstashSincedb(env *plugin.Env, paths []string) string {
	name := fmt.Sprintf(".sincedb_%x", md5.Sum([]byte(strings.Join(paths, ","))))
	path := filepath.Join(env.DataDir, "plugins", "inputs", "file", name)
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}

func fileFields(env *plugin.Env) func(path string) []plugin.SourceField {
	host, path := env.Field("host", "[host][name]"), env.Field("path", "[log][file][path]")
	metaHost, metaPath := event.ParsePath("[@metadata][host]"), event.ParsePath("[@metadata][path]")
	return func(name string) []plugin.SourceField {
		hostname, file := event.String(env.Hostname), event.String(strings.ToValidUTF8(name, "\uFFFD"))
		return []plugin.SourceField{{Path: host, Value: hostname}, {Path: path, Value: file}, {Path: metaHost, Value: hostname}, {Path: metaPath, Value: file}}
	}
}

func (in *fileInput) Traits() plugin.InputTraits {
	return plugin.InputTraits{Finite: in.config.Finite, Reads: in.config.Globs.Match, Paths: in.config.Globs.Patterns, ReadsWholeFiles: in.config.Finite || in.config.Whole}
}

func (in *fileInput) Open(context.Context) error {
	store, err := in.env.Positions(in.sincedb, strings.Join(in.config.Globs.Patterns, ","))
	if err == nil {
		in.follower, err = filetail.Open(in.config, store)
	}
	return err
}

func (in *fileInput) Run(ctx context.Context, sink plugin.Sink) error {
	return in.follower.Run(ctx, sink)
}

func (in *fileInput) Close() error {
	if in.follower != nil {
		in.follower.Close()
	}
	return nil
}
