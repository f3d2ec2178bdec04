package importer

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strconv"
	"sync"

	"datastash/event"
	"datastash/internal/command/importer/transform"
	"datastash/internal/engine/pipeline"
	"datastash/internal/format"
	"datastash/internal/format/tableschema"
	"datastash/plugin"
)

// filterBatchRows is how many rows go through the filters together.
const filterBatchRows = 128

// transformSources holds the transformSource of each plugin.Source.ID in one plan.
type transformSources struct{ sync.Map }

type transformSource struct {
	*transform.Source
	recording *transform.Recording
}

func (s *transformSources) get(id string) transformSource {
	stored, _ := s.Load(id)
	return stored.(transformSource)
}

// newTransformSource returns p as the transforms know it.
func (j *Job) newTransformSource(p *SourceRange) (transformSource, error) {
	description := p.Reader.Describe()
	cellFormat, err := j.newCellFormat(description)
	source := &transform.Source{HasTextCells: description.TextCells, Format: &cellFormat, DateOrders: p.SourceDateOrders, Duplicates: p.Duplicates}
	source.Schema, source.SchemaSource = j.TransformSchema, tableschema.NewSource(p.Format, description, j.Nulls)
	for i := 0; j.Transforms.Filter == "" && i < len(description.Columns); i++ {
		source.Columns = append(source.Columns, description.Columns[i].Key)
		source.Names = append(source.Names, description.Columns[i].Name)
	}
	return transformSource{source, p.recording}, err
}

// newPlan returns a plan with the job's transforms, whose sources are in sources.
func (j *Job) newPlan(settings pipeline.Settings, sources *transformSources) *pipeline.Plan {
	o := &j.Transforms
	settings.ID, settings.Syntax = cmp.Or(settings.ID, "import"), o.GetSyntax()
	plan := pipeline.New(settings)
	if j.recordings != nil {
		plan.AddFilter("filter", plugin.FilterTraits{}, func() (plugin.Filter, error) {
			return transform.NewPlayer(func(id string) *transform.Recording { return sources.get(id).recording }), nil
		})
	} else if o.Filter != "" {
		plan.AddFilters(o.GetFilterFile())
	}
	// Before the flags, the config's filters may quote or parse a value that is then hidden.
	isAfterConfig := o.Filter != "" && j.recordings == nil
	traits := plugin.FilterTraits{EditsAll: true, OverwritesAny: isAfterConfig && len(o.Mask) > 0, RemovesAny: isAfterConfig && j.hidesColumns()}
	if traits.OverwritesAny {
		traits.OverwritesKey = o.IsMasked
	}
	if (o.HasFlags() || traits.RemovesAny) && (j.recordings == nil || !j.recordsFlags()) {
		plan.AddFilter("transform", traits, func() (plugin.Filter, error) {
			return o.NewFilter(func(id string) *transform.Source { return sources.get(id).Source })
		})
	}
	return plan
}

// hidesColumns reports whether a flag may remove or mask a column.
func (j *Job) hidesColumns() bool {
	return len(j.Transforms.Mask)+len(j.Transforms.Select) > 0 || j.dropsColumns || slices.ContainsFunc(j.Columns, func(c Column) bool { return c.Skip })
}

// transformer takes rows through a job's transforms outside its load. It is safe for concurrent use.
type transformer struct {
	job     *Job
	plan    *pipeline.Plan
	sources transformSources

	mu   sync.Mutex
	idle []*pipeline.FilterRunner
	// boundCount numbers the calls of bind.
	boundCount int
}

// newTransformer returns a transformer that logs to log. Close it afterwards.
func (j *Job) newTransformer(log *slog.Logger) (*transformer, error) {
	t := &transformer{job: j}
	t.plan = j.newPlan(pipeline.Settings{DataDir: ".", Log: log, NewContract: newEmptyContract}, &t.sources)
	return t, t.plan.Err()
}

func (t *transformer) close() {
	for _, runner := range t.idle {
		runner.Close()
	}
	t.idle = nil
}

// boundTransformer is a transformer for the rows of one source.
type boundTransformer struct {
	*transformer
	transformSource
	id   string
	part *SourceRange
}

func (t *transformer) bind(p *SourceRange) (*boundTransformer, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.boundCount++
	source, err := t.job.newTransformSource(p)
	bound := &boundTransformer{t, source, strconv.Itoa(t.boundCount), p}
	t.sources.Store(bound.id, source)
	return bound, err
}

func (b *boundTransformer) unbind() { b.sources.Delete(b.id) }

// transformedBatch is what came out of some records. It lives until its visitor returns.
type transformedBatch struct {
	batch *event.Batch
	// records are those that are rows, and offsets their offsets.
	records []*format.Row
	offsets []int64
	events  []*event.Event
	// reasons has those of the rejected records, by offset.
	reasons map[int64]string
}

// newVisitor returns one goroutine's visitor, which transforms the rows and calls visit with each batch.
func (b *boundTransformer) newVisitor(ctx context.Context, visit func(*transformedBatch) error) format.Visitor {
	var (
		decode    format.Decoder
		decodeRow func(*event.Event, *format.Row)
	)
	if decoder, ok := b.part.Reader.(format.RowDecoder); ok && b.part.Fetched == nil {
		decodeRow = decoder.NewRowDecoder()
	}
	result := new(transformedBatch)
	return func(block *format.Block, rows []format.Row) error {
		runner, err := b.acquireRunner(ctx)
		if err != nil {
			return err
		}
		defer b.releaseRunner(runner)
		for some := range slices.Chunk(rows, filterBatchRows) {
			batch := runner.NewBatch(b.id)
			result.batch, result.records, result.offsets = batch, result.records[:0], result.offsets[:0]
			for i := range some {
				row := &some[i]
				if !row.IsLoaded() {
					continue
				}
				batch.Origin = event.Origin{Offset: block.Offset + int64(row.Start), Record: len(batch.Events)}
				e := batch.NewEvent()
				if decodeRow != nil && row.Cells != nil {
					decodeRow(e, row)
				} else {
					if decode == nil {
						decode = b.part.newDecoder()
					}
					row.Issue = decode(e, row.Record)
				}
				if row.IsLoaded() {
					result.records, result.offsets = append(result.records, row), append(result.offsets, e.Offset)
				} else {
					e.Drop()
				}
			}
			if result.events, result.reasons, err = runner.Run(); err == nil {
				err = visit(result)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func (t *transformer) acquireRunner(ctx context.Context) (*pipeline.FilterRunner, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.idle) == 0 {
		return t.plan.NewFilterRunner(ctx)
	}
	runner := t.idle[len(t.idle)-1]
	t.idle = t.idle[:len(t.idle)-1]
	return runner, nil
}

func (t *transformer) releaseRunner(runner *pipeline.FilterRunner) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.idle = append(t.idle, runner)
}

// scanAgain visits the records of p, which has been scanned, on workerCount goroutines. The rows are
// not decoded, and lack the records that p.isDelivered names.
func (p *SourceRange) scanAgain(ctx context.Context, workerCount int, newVisitor func() format.Visitor) error {
	description := p.Reader.Describe()
	if description.IsEmpty {
		return nil
	}
	content, err := format.OpenContent(ctx, p.Reader, &p.Object, p.From.Offset, p.To)
	if err != nil {
		return err
	}
	defer content.Close()
	visitors := make([]func(*format.Block) error, workerCount)
	for i := range visitors {
		visit := newVisitor()
		var rows []format.Row
		visitors[i] = func(b *format.Block) error {
			rows = rows[:0]
			start := 0
			for line, record := range b.Records() {
				if p.isDelivered == nil || !p.isDelivered(b.Offset+int64(start)) {
					rows = append(rows, format.Row{Line: line, Start: start, Record: record})
				}
				start += len(record)
			}
			return visit(b, rows)
		}
	}
	scanner := format.Scanner{Cutter: p.Reader.NewCutter(), Line: p.From.Line, Offset: p.From.Offset, LineEnd: description.LineEnd}
	return scanner.Scan(ctx, content, visitors...)
}
