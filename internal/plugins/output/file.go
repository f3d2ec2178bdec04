package output

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"datastash/event"
	"datastash/internal/storage/atomicfile"
	"datastash/internal/storage/device"
	"datastash/internal/storage/state"
	"datastash/plugin"
)

// fileTarget is the options that the file and csv outputs share.
type fileTarget struct {
	Path            *event.Template `opt:"path,required" doc:"The file to append to; missing folders are made. It may hold %{field} and %{+yyyy-MM-dd}, with dates in UTC."`
	Gzip            bool            `opt:"gzip" default:"false" doc:"Compress what is written."`
	WriteBehavior   string          `opt:"write_behavior" default:"append" enum:"append,overwrite" doc:"With overwrite, the file output keeps only each file's latest event. The csv output always appends."`
	CreateIfDeleted bool            `opt:"create_if_deleted" default:"true" doc:"If false, rows for a file that does not exist go to filename_failure."`
	FilenameFailure string          `opt:"filename_failure" default:"_filepath_failures" doc:"The file, in the fixed folder of path, for rows whose path cannot be used."`
	FileMode        fileMode        `opt:"file_mode" doc:"Permissions of a new file, in octal, such as 0640."`
	DirMode         fileMode        `opt:"dir_mode" doc:"Permissions of a new folder, in octal, such as 0750."`
}

type fileOptions struct {
	fileTarget
	Codec         *plugin.Codec   `opt:"codec" default:"json_lines" doc:"How each event is written."`
	MessageFormat *event.Template `opt:"message_format" doc:"A line to write instead of using the codec, as in old configs."`
}

const fileDetails = "Rows are saved together with the input's position, so that after a crash the file holds each row " +
	"exactly once. A device or pipe, such as `/dev/stdout`, may get the last rows again.\n\n" +
	"The folder before the first `%{}` is fixed. A row whose values would lead out of it, or make no file name, " +
	"goes to `filename_failure`, with a warning."

var fileIgnored = []string{"flush_interval", "stale_cleanup_interval"}

func init() {
	plugin.RegisterOutput(plugin.Doc{
		Name:    "file",
		Summary: "Appends events to files, by default as JSON Lines.",
		Details: fileDetails,
		Example: `file { path => "out/%{region}/sales-%{+yyyy-MM-dd}.json.gz" gzip => true }`,
		Ignored: fileIgnored,
	}, func(env *plugin.Env, o fileOptions) (plugin.Output, error) {
		format := codecFormat(o.Codec, o.MessageFormat)
		return newFileOutput(env, o.fileTarget, nil, func() rowFormat { return format })
	})
}

// fileMode is permissions; 0 leaves them to the system.
type fileMode fs.FileMode

func (m *fileMode) UnmarshalText(text []byte) error {
	if string(text) == "-1" {
		return nil
	}
	n, err := strconv.ParseUint(string(text), 8, 9)
	if err != nil || n&0o600 != 0o600 {
		return fmt.Errorf("%s is not octal permissions that let the owner read and write, such as 0640", text)
	}
	*m = fileMode(n)
	return nil
}

// fileMaxHeaders is how many files' headers are remembered.
const fileMaxHeaders = 10_000

type fileOutput struct {
	fileTarget
	paths     filePaths
	newFormat func() rowFormat
	ownNames  bool           // of the format
	fields    []*event.Path  // set if it writes no others
	device    *device.Device // set if the path is one
	log       *slog.Logger
	warning   sync.Once
	headers   map[string]string // of the files that were written to, by path
}

func newFileOutput(env *plugin.Env, target fileTarget, fields []*event.Path, newFormat func() rowFormat) (plugin.Output, error) {
	paths, err := newFilePaths(target.Path, target.FilenameFailure)
	if err != nil {
		return nil, err
	}
	o := &fileOutput{fileTarget: target, paths: paths, fields: fields, newFormat: newFormat, ownNames: newFormat().ownNames, log: env.Log, headers: map[string]string{}}
	if target.Path.Static() {
		o.device = device.Find(paths.pattern)
	}
	return o, nil
}

func (o *fileOutput) Traits() plugin.OutputTraits {
	if o.device != nil {
		return plugin.OutputTraits{Fields: o.fields}
	}
	return plugin.OutputTraits{Fields: o.fields, Path: o.paths.pattern}
}

func (o *fileOutput) Encoder() plugin.Encoder {
	return &fileEncoder{output: o, format: o.newFormat(), fit: headerFit{ownNames: o.ownNames}, routes: map[string]string{}}
}

func (o *fileOutput) Write(_ context.Context, d *plugin.Delivery) error {
	for _, c := range d.Chunks {
		for first, end := range o.runs(c.Rows) {
			if err := o.write(d, c, first, end); err != nil {
				return err
			}
		}
	}
	return nil
}

// write takes the rows from first up to end, which have one route.
func (o *fileOutput) write(d *plugin.Delivery, c *plugin.Chunk, first, end int) error {
	file, data := plugin.File{Mode: fs.FileMode(o.FileMode), DirMode: fs.FileMode(o.DirMode)}, c.Bytes(first, end)
	file.Path, file.Header, _ = strings.Cut(c.Rows[first].Route, fileRouteSeparator)
	if o.device == nil && (file.Path == o.paths.failure || o.isMissing(file.Path)) {
		o.warning.Do(func() {
			o.log.Warn("some rows have no usable path, and go to "+o.paths.failure, "path", o.Path.String())
		})
		file.Path, file.Mixed = o.paths.failure, true
		d.Append(file, data)
		return nil
	}
	if o.overwrites() {
		return fileReplace(file, data)
	}
	switch header, err := o.headerOf(file); {
	case err != nil:
		return err
	case o.ownNames && header != file.Header:
		refuseMisfits(c, first, end)
	case o.device != nil:
		return o.device.Write(header, data)
	default:
		d.Append(file, data)
	}
	return nil
}

// headerOf returns the header of a file's first rows in this run. It refuses a
// file that has another already.
func (o *fileOutput) headerOf(file plugin.File) (string, error) {
	if header, known := o.headers[file.Path]; known || file.Header == "" {
		return header, nil
	}
	if len(o.headers) == fileMaxHeaders {
		clear(o.headers)
	}
	if o.headers[file.Path] = file.Header; o.device != nil {
		return file.Header, nil
	}
	return file.Header, state.CheckHeader(file)
}

func (o *fileOutput) Close() error { return o.device.Close() }

func (o *fileOutput) overwrites() bool { return o.WriteBehavior == "overwrite" && o.device == nil }

// isMissing reports whether path does not exist and may not be made.
func (o *fileOutput) isMissing(path string) bool {
	if o.CreateIfDeleted {
		return false
	}
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// runs yields the bounds of each run of rows with one route.
func (o *fileOutput) runs(rows []plugin.Row) iter.Seq2[int, int] {
	return func(yield func(first, end int) bool) {
		first, end := 0, 1
		if o.Path.Static() && !o.ownNames {
			end = max(len(rows), 1)
		}
		for ; end <= len(rows); end++ {
			if end == len(rows) || rows[end].Route != rows[first].Route {
				if !yield(first, end) {
					return
				}
				first = end
			}
		}
	}
}

// fileReplace gives a file new content, so that a reader never sees half of it.
func fileReplace(file plugin.File, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(file.Path), cmp.Or(file.DirMode, 0o777)); err != nil {
		return err
	}
	f, err := atomicfile.Create(file.Path, true)
	if err != nil {
		return err
	}
	defer f.Close()
	if file.Mode != 0 {
		if err := f.Chmod(file.Mode); err != nil {
			return err
		}
	}
	if _, err := f.Write(append([]byte(file.Header), data...)); err != nil {
		return err
	}
	return f.Commit()
}
