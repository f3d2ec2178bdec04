package importer

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"datastash/internal/base/diag"
	"datastash/internal/base/keyset"
	"datastash/internal/command/importer/checkpoint"
	"datastash/internal/command/importer/destination"
	"datastash/internal/command/importer/query"
	"datastash/internal/command/importer/transform"
	"datastash/internal/config/fieldusage"
	"datastash/internal/connector/paging"
	"datastash/internal/connector/sqlpoll"
	"datastash/internal/format"
	"datastash/internal/format/schema"
	"datastash/internal/format/tableschema"
	"datastash/internal/storage"
)

// Options say how to inspect the sources.
type Options struct {
	format.Options
	// Transforms must be prepared. DropsColumns is set if the caller will skip a column.
	Transforms   transform.Options
	DropsColumns bool
	// Schema is the one that the caller will apply. The transforms read values in its notation.
	Schema *tableschema.Schema
	// CheckUnrepeatable, if set, is asked before a filter runs that has side effects or state.
	// Such a job does not survive JSON.
	CheckUnrepeatable func(filterName string, hasEffects bool) error
	// Query is run on each source, which is then a database.
	Query query.Options
	// Incremental names the column from whose highest loaded value on the source is read.
	Incremental string
	// Configure, if set, makes the changes that the caller will make to the job before NewLoad, and so allows
	// the first pass to write a file on speculation.
	Configure func(*Job) error
	// Paging says how to find the pages of a URL.
	Paging paging.Rule
	// Limit, if positive, is the number of rows to read.
	Limit int64
	// DataDir is the state directory.
	DataDir string
	// Untyped leaves every column text, which is quicker.
	Untyped bool
	// Identify computes each SourceRange.Digest.
	Identify bool
	// SplitEvery is format.ScanOptions.SplitEvery.
	SplitEvery int64

	// Stdin replaces standard input.
	Stdin io.Reader
	// Progress, if set, is told how far a source has been read. size is 0 if unknown.
	Progress func(lineCount, byteCount, size int64)
	// OnRepair, if set, is told of each row that loading will repair, in file order.
	OnRepair func(name string, line int64, description string)

	// destination is not taken for a source if it lies in a directory that is one.
	destination destination.Options
}

// ConfigureFor sets the options that spare or add work for a destination.
func (o *Options) ConfigureFor(d *destination.Options) {
	kind := d.Lookup()
	o.Untyped, o.Identify, o.destination = kind.Untyped, kind.Resumable, *d
}

// inspection is the first pass over a job's sources.
type inspection struct {
	*Job
	options      *Options
	hasOneSource bool
	// remainingRows is what is left of Options.Limit.
	remainingRows int64

	// feedID and watermark are set for Options.Incremental.
	feedID    string
	watermark sqlpoll.Watermark

	// transformer is nil if there are no transforms. If transformsLater is set, they
	// run in a pass of their own, after all sources are scanned.
	transformer     *transformer
	transformsLater bool
	// needsAnotherPass is set if a scan has given the transforms other values than the load will.
	needsAnotherPass atomic.Bool
	// filterUsage is that of the config's filters. The first of them with side effects is
	// called effectFilter, and the first with state orderedFilter.
	filterUsage                 *fieldusage.Usage
	effectFilter, orderedFilter string
	// keys gets those of --dedupe, until the duplicates are known.
	keys *keyset.Set

	mu      sync.Mutex
	matches transform.Matches
}

// Inspect reads the sources, which are paths, globs, URLs, "-" or, with a query, databases. Close the job when it is done.
func Inspect(ctx context.Context, arguments []string, o Options) (job *Job, err error) {
	sources, defaultTable := storage.Expansion{Locations: arguments}, ""
	if o.Query.IsSet() {
		_, table, _ := strings.CutLast("."+o.Query.Table, ".")
		defaultTable = cmp.Or(schema.Normalize(table), fallbackTableName)
	} else if o.Incremental == "" {
		if sources, err = format.ExpandSources(ctx, arguments, o.destination.To); err != nil {
			return nil, err
		}
		defaultTable = nameDefaultTable(arguments, sources)
	}
	parts := make([]*SourceRange, len(sources.Locations))
	for i, location := range sources.Locations {
		parts[i] = &SourceRange{Location: location}
	}
	return inspectParts(ctx, parts, defaultTable, o)
}

// inspectParts is Inspect for parts that are open, or have only a Location.
func inspectParts(ctx context.Context, parts []*SourceRange, defaultTable string, o Options) (*Job, error) {
	in, err := newInspection(&o)
	defer in.release()
	in.DefaultTable, in.hasOneSource = defaultTable, len(parts) == 1
	if err == nil && o.Incremental != "" {
		err = in.readWatermark(ctx, parts[0].Location)
	}
	for batch := range slices.Chunk(parts, 256) {
		if err == nil {
			err = in.addSources(ctx, batch)
		}
	}
	if err == nil {
		err = in.finishTransforms(ctx)
	}
	if err == nil {
		err = in.checkDateColumns()
	}
	if err != nil {
		in.Close()
		return nil, err
	}
	return in.finish(), nil
}

// InspectRange is Inspect for a source whose Object, Reader and To a config has
// set. Its job does not survive JSON.
func InspectRange(ctx context.Context, p *SourceRange, o Options) (*Job, error) {
	in, err := newInspection(&o)
	defer in.release()
	if err != nil {
		return nil, err
	}
	in.Parts = []*SourceRange{p}
	columns, err := in.scan(ctx, 0, p)
	if err != nil {
		return nil, p.WrapError(err)
	}
	in.mergeColumns(0, columns)
	return in.finish(), nil
}

func newInspection(o *Options) (*inspection, error) {
	job := &Job{Version: Version, DateFormat: o.DateFormat, Nulls: o.Nulls, Transforms: o.Transforms, dropsColumns: o.DropsColumns}
	in := &inspection{Job: job, options: o, remainingRows: o.Limit}
	return in, in.prepareTransforms()
}

// release frees what the job does not need.
func (in *inspection) release() {
	if in.transformer != nil {
		in.transformer.close()
	}
	if in.keys != nil {
		in.keys.Close()
	}
}

// checkDateColumns refuses a date format for a column that no source has.
func (in *inspection) checkDateColumns() error {
	cellFormat, err := schema.NewFormat(in.DateFormat, false)
	if err != nil || len(in.Columns) == 0 {
		return err
	}
	fields := in.Parts[0].Reader.Describe().Keys() // --where may compare one that is not loaded
	for _, c := range in.Columns {
		fields = append(fields, c.Field)
	}
	return cellFormat.CheckColumns(fields)
}

func (in *inspection) finish() *Job {
	for i := range in.Columns {
		c := &in.Columns[i]
		c.Stats.SettleValues()
		c.Type = c.Stats.Type()
		if in.options.Untyped {
			c.Type = schema.Type{Kind: schema.Text}
		}
	}
	return in.Job
}

// addSources inspects some sources, the small ones concurrently.
func (in *inspection) addSources(ctx context.Context, parts []*SourceRange) error {
	first, locations := len(in.Parts), make([]string, len(parts))
	for i, p := range parts {
		in.Parts, locations[i] = append(in.Parts, p), p.Location
	}
	results := make([]struct {
		isDone  bool
		columns []Column
		err     error
	}, len(locations))
	inspect := func(i int) {
		results[i].isDone = true
		results[i].columns, results[i].err = in.inspectSource(ctx, first+i)
	}
	if len(locations) > 1 && !in.options.Repair && in.options.Limit == 0 && !in.options.Query.IsSet() { // repairs are reported in order
		storage.EachSmall(locations, inspect)
	}
	for i := range results {
		if in.options.Limit > 0 && in.remainingRows == 0 {
			in.Parts = in.Parts[:first+i]
			break
		}
		if !results[i].isDone {
			inspect(i)
		}
		if results[i].err != nil {
			return results[i].err
		}
		in.mergeColumns(first+i, results[i].columns)
	}
	return nil
}

func (in *inspection) inspectSource(ctx context.Context, index int) (columns []Column, err error) {
	p, o := in.Parts[index], in.options
	defer p.Release()
	switch {
	case p.Reader != nil:
	case o.Query.IsSet():
		err = p.runQuery(ctx, o, &in.watermark)
	case o.Incremental != "":
		err = in.openLocation(ctx, p, fillLastValue(p.Location, in.watermark.Last))
	default:
		err = in.openLocation(ctx, p, p.Location)
	}
	if err != nil {
		return nil, err
	}
	if o.Incremental != "" {
		p.From, p.To = p.Reader.Describe().Start, -1
		err = in.advanceWatermark(ctx, p)
		p.To = 0
	} else {
		err = in.applyLimit(ctx, p)
	}
	if err == nil {
		columns, err = in.scan(ctx, index, p)
	}
	if err != nil {
		return nil, p.WrapError(err)
	}
	return columns, nil
}

// open opens the file at location, and detects its format.
func (p *SourceRange) open(ctx context.Context, location string, o *format.Options, access storage.Options) error {
	object, err := storage.OpenObject(ctx, location, o.Encoding, access)
	if err != nil {
		return err
	}
	p.Object = *object
	return p.openReader(ctx, o)
}

// runQuery makes p the result of the query on the database at its Location.
func (p *SourceRange) runQuery(ctx context.Context, o *Options, watermark *sqlpoll.Watermark) error {
	p.Origin = o.Query.Identify(p.Location)
	result, err := o.Query.Run(ctx, p.Location, o.Incremental, watermark)
	if err == nil {
		p.Object, p.Reader = *result.Object, result.Reader
	}
	return err
}

// applyLimit ends p after the rows that Options.Limit has left.
func (in *inspection) applyLimit(ctx context.Context, p *SourceRange) error {
	if in.options.Limit == 0 {
		return nil
	}
	p.From, p.To = p.Reader.Describe().Start, -1
	var end int64
	err := p.readRecords(ctx, func(row checkpoint.Row, _ string) bool {
		if p.IsTruncated = in.remainingRows == 0; !p.IsTruncated {
			in.remainingRows--
			end = row.To
		}
		return !p.IsTruncated
	})
	if p.To = 0; p.IsTruncated {
		p.To = end
	}
	return err
}

// mergeColumns matches the columns of a range with those of the ranges before it,
// by name. One without a header continues the first one, if it is as wide.
func (in *inspection) mergeColumns(index int, columns []Column) {
	p, first := in.Parts[index], in.Parts[0]
	if p.isHeaderless() && !first.isHeaderless() && len(p.Fields) == len(first.Fields) {
		p.Fields = first.Fields
		p.notef("it has no header, so its columns are taken to be those of %s, in their order", first.Name)
	} else if p.isHeaderless() && len(columns) > 0 && in.options.Header == nil {
		p.notef("the first row looks like data, so the columns are numbered; if it holds names, add --header")
	}
	knownCount := len(in.Columns)
	unmatched := make(map[string]int, knownCount)
	for i, c := range in.Columns {
		unmatched[foldName(c.Field)] = i
	}
	var added, lacking []string
	for at, c := range columns {
		p.resolveDateOrder(at, &c.Stats)
		field := foldName(p.Fields[at])
		if i, ok := unmatched[field]; ok {
			in.Columns[i].Stats.Merge(&c.Stats)
			in.Columns[i].addExamples(c.examples)
			delete(unmatched, field)
		} else {
			in.Columns, added = append(in.Columns, c), append(added, c.Field)
		}
	}
	for _, i := range slices.Sorted(maps.Values(unmatched)) {
		in.Columns[i].Stats.Counts[schema.Null] += p.Rows
		lacking = append(lacking, in.Columns[i].Field)
	}
	for i := knownCount; i < len(in.Columns); i++ {
		for _, earlier := range in.Parts[:index] {
			in.Columns[i].Stats.Counts[schema.Null] += earlier.Rows
		}
	}
	if knownCount > 0 && len(added) > 0 {
		p.notef("it adds %s: %s", diag.Plural(len(added), "column"), transform.JoinNames(added))
	}
	if len(columns) > 0 && len(lacking) > 0 {
		p.notef("it lacks %s, left empty: %s", diag.Plural(len(lacking), "column"), transform.JoinNames(lacking))
	}
}

// resolveDateOrder decides how a column's dates are read. Each source must show
// its own order, since files from two countries may meet in one table.
func (p *SourceRange) resolveDateOrder(index int, stats *schema.Stats) {
	if order, isOrdered := stats.Settle(); isOrdered {
		if p.DateOrders == nil {
			p.DateOrders = map[int]schema.Order{}
		}
		p.DateOrders[index] = order
	}
}

func (p *SourceRange) isHeaderless() bool { return p.Reader.Describe().IsHeaderless }
