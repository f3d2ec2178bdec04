package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"datastash/internal/command/importer/destination"
	"datastash/internal/server/cluster"
	"datastash/internal/storage/rejects"
)

// The job screen lists maxProblems rejects, and fewer if they have more than maxProblemCells cells.
const maxProblems, minProblems, maxProblemCells = 200, 100, 10_000

// Problems are the first rejects of a job.
type Problems struct {
	// Fields names the cells, and Delimiter separates them in the file.
	Fields    []string  `json:"fields"`
	Delimiter string    `json:"delimiter"`
	Rows      []Problem `json:"rows"`
	// ReadOnly, if set, is why the rows cannot be edited.
	ReadOnly string `json:"read_only"`
}

// Problem is a rejected row. It has Cells, or else Text.
type Problem struct {
	Line int64 `json:"line"`
	Verdict
	Edit
}

// Verdict is why a row is rejected, and in which column. It is empty for a row that would be loaded.
type Verdict struct {
	Field  string `json:"field"`
	Reason string `json:"reason"`
}

// Edit is the content of the row at Index in Problems.Rows.
type Edit struct {
	Index int      `json:"index"`
	Cells []string `json:"cells,omitempty"`
	Text  string   `json:"text"`
}

// listFirst returns the rows that the job screen lists.
func (r *Rejects) listFirst() (rows []rejects.Row, err error) {
	limit := maxProblems
	if r.setup != nil {
		limit = min(limit, max(maxProblemCells/max(len(r.setup.fields), 1), minProblems))
	}
	err = r.WriteJSONLines(recordVisitor(func(row rejects.Row) error {
		if rows = append(rows, row); len(rows) == limit {
			return io.EOF
		}
		return nil
	}))
	if err == io.EOF {
		err = nil
	}
	slices.SortStableFunc(rows, func(a, b rejects.Row) int { return cmp.Compare(a.Line, b.Line) })
	return rows, err
}

// checkEditable returns why the rejects of j cannot be edited.
func (r *Rejects) checkEditable(ctx context.Context, j Job) error {
	switch {
	case j.State != cluster.Done:
		return errors.New("rows can be edited here once the import has loaded all the others")
	case r.setup == nil:
		return errors.New("the file is no longer on the server; correct these rows in your copy, and import it again")
	case !canCorrect(ctx, r.setup.job.Parts[0]):
		return errors.New("rows of this format cannot be edited here; correct them in the file, and import it again")
	}
	return r.setup.obstacle
}

// ListProblems returns the first rejects of a job, in file order.
func (h *Hub) ListProblems(ctx context.Context, j Job) (*Problems, error) {
	r := h.GetJobRejects(ctx, j)
	rows, err := r.listFirst()
	p := &Problems{Fields: []string{}, Rows: []Problem{}}
	if reader := r.getDelimited(); reader != nil {
		p.Fields, p.Delimiter = r.setup.fields, reader.Table.Dialect.Separator
	}
	if err := r.checkEditable(ctx, j); err != nil {
		p.ReadOnly = DescribeError(err).Text
	}
	for index, row := range rows {
		problem := Problem{Line: row.Line, Index: index, Cells: r.splitCells(row.Raw)}
		problem.Field, problem.Reason = locateReason(r.getJob(), row.Reason)
		if problem.Cells == nil {
			problem.Text = strings.ToValidUTF8(row.Raw, "\uFFFD")
		}
		p.Rows = append(p.Rows, problem)
	}
	return p, err
}

// CheckEdits returns the verdict of a dry run on each of edits.
func (h *Hub) CheckEdits(ctx context.Context, j Job, edits []Edit) ([]Verdict, error) {
	s, verdicts, err := h.tryEdits(ctx, j, edits)
	if err != nil {
		return nil, err
	}
	return verdicts, os.RemoveAll(s.upload.dir)
}

// LoadEdits imports a copy of a job's file with edits. The copy has the file's place in the
// load history, so only rejected rows are loaded, and a later import of the corrected file adds nothing.
func (h *Hub) LoadEdits(ctx context.Context, j Job, edits []Edit) (Job, error) {
	s, _, err := h.tryEdits(ctx, j, edits)
	if err != nil {
		return Job{}, err
	}
	return h.submit(ctx, s, note{Original: cmp.Or(j.Original, j.Upload)})
}

// tryEdits creates the corrected copy, and runs it dry.
func (h *Hub) tryEdits(ctx context.Context, j Job, edits []Edit) (*setup, []Verdict, error) {
	release, err := acquireSlot(ctx, h.reading)
	if err != nil {
		return nil, nil, err
	}
	defer release()
	r := h.GetJobRejects(ctx, j)
	if err := r.checkEditable(ctx, j); err != nil {
		return nil, nil, err
	}
	replacements, err := r.locateEdits(ctx, edits)
	if err != nil {
		return nil, nil, err
	}
	u, c, err := h.createCorrectedCopy(ctx, r.setup, replacements)
	if err != nil {
		return nil, nil, err
	}
	if c.Again = false; c.Mode == destination.Replace {
		c.Mode = ""
	}
	s, verdicts, err := h.verifyCopy(ctx, j, u, c, replacements)
	if err != nil {
		os.RemoveAll(u.dir)
	}
	return s, verdicts, err
}

// errNotAlone means that the load history no longer tells the rejected rows from the loaded ones.
var errNotAlone = errors.New("these rows can no longer be loaded on their own, since a later import or row has changed what they would replace or follow; correct them in the file, and import it again")

// verifyCopy checks that u would load none but the rejected rows of j.
func (h *Hub) verifyCopy(ctx context.Context, j Job, u *Upload, c ImportOptions, replacements []replacement) (*setup, []Verdict, error) {
	s, err := h.newSetup(ctx, u, c)
	if err != nil {
		return nil, nil, err
	} else if s.obstacle != nil {
		return nil, nil, s.obstacle
	}
	run, err := h.runDry(ctx, s, 10*maxProblems, io.Discard)
	switch {
	case err != nil && strings.Contains(err.Error(), "--again"), err == nil && run.counts.Written+run.counts.SetAside > j.SetAside:
		return nil, nil, errNotAlone
	case err != nil:
		return nil, nil, err
	case run.counts.Written+run.counts.SetAside == 0 && !slices.ContainsFunc(replacements, replacement.isDeletion):
		return nil, nil, fmt.Errorf("these rows are in the table %s already", j.Table)
	}
	verdicts := make([]Verdict, len(replacements))
	for i, edited := range replacements {
		if reject, isRejected := run.rejected[edited.newRecordOffset]; isRejected && !edited.isDeletion() {
			verdicts[i].Field, verdicts[i].Reason = locateReason(s.job, reject.Reason)
		}
	}
	return s, verdicts, nil
}
