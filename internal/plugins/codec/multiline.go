package codec

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"datastash/event"
	"datastash/internal/base/regex"
	"datastash/internal/config/options"
	"datastash/internal/transform/grok"
	"datastash/plugin"
)

type multilineOptions struct {
	Charset
	Pattern    string        `opt:"pattern,required" doc:"A grok pattern for the lines that belong to another line."`
	What       string        `opt:"what,required" enum:"previous,next" doc:"Which line those belong to."`
	Negate     bool          `opt:"negate" doc:"Join the lines that do not match instead."`
	Dirs       []string      `opt:"patterns_dir" doc:"Folders or files of named patterns, as for the grok filter."`
	Tag        string        `opt:"multiline_tag" default:"multiline" doc:"Tag for an event of more than one line. Empty text adds none."`
	MaxLines   int           `opt:"max_lines" default:"500" min:"1" doc:"End an event at this many lines."`
	MaxBytes   options.Size  `opt:"max_bytes" default:"10 MiB" doc:"End an event with the line that brings it to this size."`
	FlushAfter time.Duration `opt:"auto_flush_interval" default:"2" doc:"End an event once its source has been silent this long. 0 waits for the next event or the end."`
}

const (
	multilineLinesTag = "multiline_codec_max_lines_reached"
	multilineBytesTag = "multiline_codec_max_bytes_reached"
)

func init() {
	plugin.RegisterCodec(plugin.Doc{
		Name:    "multiline",
		Summary: "Joins related lines, such as those of a stack trace, into one message.",
		Details: "Lines are joined with a line feed, also in a file with Windows line ends. Blank lines are kept, and so is the last event of a source. " +
			"Lines of different files or connections are never joined.\n\n" +
			"An event that reaches a limit gets the tag `" + multilineLinesTag + "` or `" + multilineBytesTag + "`, and the lines that remain start the next event.",
		Example: `multiline { pattern => "^%{TIMESTAMP_ISO8601} " negate => true what => "previous" }`,
	}, newMultiline)
}

type multiline struct {
	multilineOptions
	pattern *regex.Regexp
	// delimiter is what the input cuts lines at, the same for all its streams.
	delimiter atomic.Pointer[string]
	warnSlow  func()
}

func newMultiline(env *plugin.Env, o multilineOptions) (*plugin.Codec, error) {
	if o.MaxBytes < 1 {
		return nil, plugin.BadOption("max_bytes", "max_bytes must be at least 1")
	}
	library, err := grok.OpenLibrary(env, o.Dirs, "*")
	if err != nil {
		return nil, err
	}
	pattern, err := library.Compile(o.Pattern, grok.Options{})
	if err != nil {
		return nil, grok.BadOption("pattern", o.Pattern, err)
	}
	m := &multiline{multilineOptions: o, pattern: pattern.Regexp(), warnSlow: sync.OnceFunc(func() {
		env.Log.Warn("the multiline pattern took too long on a line; such a line counts as not matching")
	})}
	m.delimiter.Store(new("\n"))
	original := originalField(env)
	return &plugin.Codec{
		Charset:    o.Charset.Name(),
		Lines:      true,
		FlushAfter: o.FlushAfter,
		NewCutter: func(delimiter string) plugin.Cutter {
			m.delimiter.Store(&delimiter)
			return multilineCutter{m, delimiter}
		},
		Decode: func(b *event.Batch, record string) {
			e := b.NewEvent()
			original.keep(e, m.decode(e, record))
		},
	}, nil
}

// joins reports whether a line belongs to its neighbour.
func (m *multiline) joins(line string) bool {
	matched, err := m.pattern.Match(line)
	if err != nil {
		m.warnSlow()
	}
	return matched != m.Negate
}

// decode fills in an event from the lines of one record, and returns its message.
func (m *multiline) decode(e *event.Event, record string) string {
	delimiter, b := *m.delimiter.Load(), e.Batch()
	lines := strings.Count(record, delimiter) + 1
	if delimiter != "\n" || strings.IndexByte(record, '\r') >= 0 {
		joined := b.Buffer(len(record) + 1)
		for line := range strings.SplitSeq(record, delimiter) {
			joined = append(append(joined, strings.TrimSuffix(line, "\r")...), '\n')
		}
		record = b.Keep(joined[:len(joined)-1])
	}
	e.Append(event.MessageKey, event.String(record))
	if lines > 1 && m.Tag != "" {
		e.AddTag(m.Tag)
	}
	if lines >= m.MaxLines {
		e.Warn(multilineLinesTag)
	}
	if len(record)-(lines-1) >= int(m.MaxBytes) {
		e.Warn(multilineBytesTag)
	}
	return record
}

type multilineCutter struct {
	*multiline
	delimiter string
}

func (c multilineCutter) Cut(ends []int32, text string, final bool) []int32 {
	previous := c.What == "previous"
	lines, size := 0, 0 // of the open record
	for pos := 0; pos < len(text); {
		line, rest, whole := strings.Cut(text[pos:], c.delimiter)
		if !whole && !final {
			break
		}
		line = strings.TrimSuffix(line, "\r")
		if previous && lines > 0 && !c.joins(line) {
			ends, lines, size = append(ends, int32(pos)), 0, 0
		}
		pos, lines, size = len(text)-len(rest), lines+1, size+len(line)
		if lines >= c.MaxLines || size >= int(c.MaxBytes) || !previous && !c.joins(line) {
			ends, lines, size = append(ends, int32(pos)), 0, 0
		}
	}
	if final && lines > 0 {
		ends = append(ends, int32(len(text)))
	}
	return ends
}
