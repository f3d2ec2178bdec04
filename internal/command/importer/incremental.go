package importer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/command/importer/checkpoint"
	"datastash/internal/command/importer/destination"
	"datastash/internal/command/importer/transform"
	"datastash/internal/format"
	"datastash/internal/storage"
)

// lastValuePattern matches {last_value} or {last_value:DEFAULT} in a URL.
const lastValuePattern = `\{last_value(?::([^{}]*))?}`

// CheckSources finds the mistakes that show without reading the sources.
func (o *Options) CheckSources(sources []string, d *destination.Options) error {
	hasPlaceholder := len(sources) > 0 && regexp.MustCompile(lastValuePattern).MatchString(sources[0])
	switch {
	case o.Incremental == "" && hasPlaceholder:
		return errors.New("{last_value} in a URL needs --incremental COLUMN")
	case o.Incremental == "":
	case len(sources) != 1 || !o.Query.IsSet() && !storage.IsURL(sources[0]):
		return errors.New("--incremental needs one source: an http(s) URL, or a database with --query or --source-table")
	case !d.Lookup().Resumable:
		return errors.New("--incremental needs a database or an API as the destination, with whose progress the last value is kept")
	case d.Mode == destination.Replace || o.Limit > 0:
		return errors.New("--incremental goes with neither --mode replace nor --limit, since rows would be missing from the table")
	}
	return o.Query.Check(sources)
}

// readWatermark sets the feedID and the watermark of the incremental source at location.
func (in *inspection) readWatermark(ctx context.Context, location string) error {
	name := storage.DisplayName(location)
	if in.options.Query.IsSet() {
		location = in.options.Query.Identify(location)
		name = location
	} else if in.DefaultTable == "" {
		in.DefaultTable = DefaultTableName(fillLastValue(location, ""), fallbackTableName)
	}
	in.feedID = fmt.Sprintf("%s %.8x", name, sha256.Sum256([]byte(location+"\x00"+foldName(in.options.Incremental))))
	return in.useHistory(func(work *workList) (err error) {
		in.watermark, err = work.store.FindWatermark(ctx, in.feedID)
		return err
	})
}

// fillLastValue puts last, or if that is empty the default, in a URL.
func fillLastValue(location, last string) string {
	pattern := regexp.MustCompile(lastValuePattern)
	if last == "" {
		return pattern.ReplaceAllString(location, "$1")
	}
	return pattern.ReplaceAllLiteralString(location, strings.ReplaceAll(url.QueryEscape(last), "+", "%20"))
}

// advanceWatermark finds the rows of p that earlier loads have had, and the watermark after the others.
func (in *inspection) advanceWatermark(ctx context.Context, p *SourceRange) error {
	advancer, name := in.watermark.NewAdvancer(), transform.NormalizeName(in.options.Incremental)
	var errRow error
	err := p.readRecords(ctx, func(row checkpoint.Row, _ string) bool {
		e := row.Event
		if e == nil {
			return true
		}
		text, isText, keys := "", false, []string(nil)
		for _, field := range e.Fields {
			if keys = append(keys, field.Key.String()); transform.NormalizeName(field.Key.String()) == name {
				text, isText, keys = e.Batch().Text(field.Value), field.Value.Kind() == event.KindString, nil
				break
			}
		}
		isNew, err := advancer.Add(strings.TrimSpace(text), row.Fingerprint)
		switch {
		case keys != nil:
			errRow = fmt.Errorf("--incremental: on line %d, %w", row.Line, transform.DescribeMissingColumn(in.options.Incremental, keys))
		case err != nil:
			errRow = fmt.Errorf("--incremental: line %d has no usable value in the column %q: %w", row.Line, in.options.Incremental, err)
		case isText && in.options.Query.IsSet() && !advancer.Next.IsTime:
			errRow = &diag.Problem{
				Message: fmt.Sprintf("--incremental: the column %q holds numbers as text, which the database compares by character, so that '10' is less than '9'", in.options.Incremental),
				Hint:    "give a --query that casts it to a number, both in the result and where it is compared with :last_value",
			}
		case !isNew:
			p.Fetched = cmp.Or(p.Fetched, new(transform.RowSet))
			p.Fetched.Add(row.From, 0)
		}
		return errRow == nil
	})
	p.FeedID, p.Watermark = in.feedID, &advancer.Next
	// Each watermark starts a source of its own, which shares no row with those before.
	p.Origin = fmt.Sprintf("%s %.8x", in.feedID, sha256.Sum256(append([]byte(in.watermark.Last), in.watermark.Seen...)))
	return cmp.Or(err, errRow)
}

// newDecoder is that of the Reader, but drops the Fetched rows.
func (p *SourceRange) newDecoder() format.Decoder {
	decode := p.Reader.NewDecoder()
	if p.Fetched == nil {
		return decode
	}
	return func(e *event.Event, record string) *format.RowIssue {
		if p.Fetched.Contains(e.Offset, 0) {
			return format.Blank
		}
		return decode(e, record)
	}
}
