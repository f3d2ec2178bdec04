// Package hub is what stands behind the web page: it keeps uploaded files, shows
// what importing one would do, and has a runner import it into the database.
package hub

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"datastash/internal/base/retry"
	"datastash/internal/command/importer/destination"
	"datastash/internal/connector/sqldb"
	"datastash/internal/server/cluster"
)

// Config is what the operator chooses.
type Config struct {
	// Database is the address that imports go to, with its secrets.
	Database string
	// DataDir is the state directory.
	DataDir string
	// Uploads is the directory for files. The runner's workers must be able to read it.
	Uploads string
	// MaskKeyFile, if set, holds the key of masks, which the environment did not give.
	MaskKeyFile string
	// MaxUpload is the size of the largest file, unpacked.
	MaxUpload int64
	// Roots are the folders whose files a user may name, and Networks the
	// addresses that a URL may lead to although they are not public.
	Roots    []string
	Networks []netip.Prefix
}

// Hub is safe for concurrent use.
type Hub struct {
	Config
	runner  *cluster.Client
	address sqldb.Address
	// db is only read.
	db *sqldb.DB
	// receiving, fetching and reading bound the files that are being uploaded, downloaded and previewed.
	receiving, fetching, reading chan struct{}
	// transfers holds the *transfer of each running Fetch, by its ID.
	transfers sync.Map
	// drafting serializes the updates of drafts.
	drafting sync.Mutex
	// keeping keeps a sweep from deleting a file whose job is being submitted.
	keeping sync.Mutex
}

// New returns a hub, which deletes old uploads until ctx ends.
func New(ctx context.Context, c Config, runner *cluster.Client) (*Hub, error) {
	address, err := sqldb.ParseAddress(c.Database)
	if err != nil {
		return nil, err
	}
	h := &Hub{
		Config: c, runner: runner, address: address, db: sqldb.Open(address, &retry.Retrier{Tries: 1}),
		receiving: make(chan struct{}, 4), fetching: make(chan struct{}, 32), reading: make(chan struct{}, 4),
	}
	go h.sweepHourly(ctx)
	return h, nil
}

// Close ends the connection to the database.
func (h *Hub) Close() error { return h.db.Close() }

// DatabaseName has no secrets.
func (h *Hub) DatabaseName() string { return h.address.String() }

// acquireSlot waits for a slot of a semaphore channel.
func acquireSlot(ctx context.Context, places chan struct{}) (leave func(), err error) {
	select {
	case places <- struct{}{}:
		return func() { <-places }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// formatVersion is that of a job's note and of an upload's description.
const formatVersion = 1

// note is what the runner keeps with a job for the page.
type note struct {
	Version int    `json:"version"`
	Upload  string `json:"upload"`
	File    string `json:"file"`
	Table   string `json:"table"`
	Command string `json:"command"`
	// Choices names the upload's file with the job's ImportOptions. Release 1.0.0 stored none.
	Choices string           `json:"choices,omitempty"`
	Mode    destination.Mode `json:"mode,omitempty"`
	// Original is set if Upload is a corrected copy of that upload.
	Original string `json:"original,omitempty"`
}

// Job is an import as the page shows it.
type Job struct {
	ID string `json:"id"`
	note
	State     cluster.State `json:"state"`
	Error     string        `json:"error,omitempty"`
	Read      int64         `json:"read"`
	Written   int64         `json:"written"`
	Dropped   int64         `json:"dropped"`
	SetAside  int64         `json:"set_aside"`
	Bytes     int64         `json:"bytes"`
	Expected  int64         `json:"expected"`
	Submitted time.Time     `json:"submitted"`
	Finished  time.Time     `json:"finished,omitzero"`
}

// jobOf reports false for a job that was not started from the page.
func jobOf(s cluster.Status) (Job, bool) {
	j := Job{
		ID: s.ID, State: s.State, Error: Reword(s.Error), Read: s.Read, Written: s.Written, Dropped: s.Dropped, SetAside: s.SetAside,
		Bytes: s.Bytes, Expected: s.Expected, Submitted: s.Submitted, Finished: s.Finished,
	}
	ok := json.Unmarshal([]byte(s.Note), &j.note) == nil && j.Version == formatVersion
	return j, ok
}

// Start has an upload imported, and has its table remember the choices.
func (h *Hub) Start(ctx context.Context, upload string, c ImportOptions) (Job, error) {
	u, err := h.upload(upload)
	if err != nil {
		return Job{}, err
	}
	release, err := acquireSlot(ctx, h.reading)
	if err != nil {
		return Job{}, err
	}
	defer release()
	s, err := h.resolveChoices(ctx, u, c)
	if err != nil {
		return Job{}, err
	}
	if err := cmp.Or(s.obstacle, h.checkJob(s.job)); err != nil {
		return Job{}, err
	}
	// The choices are stored first, so that no table has rows whose skipped columns are unknown.
	if err := errors.Join(h.saveDraft(s), h.saveTableChoices(s)); err != nil {
		return Job{}, err
	}
	return h.submit(ctx, s, note{Command: h.formatCommand(s)})
}

// submit completes n, and queues the job of s with it.
func (h *Hub) submit(ctx context.Context, s *setup, n note) (Job, error) {
	choices, _ := json.Marshal(s.choices) // plain fields cannot fail
	n.Version, n.Upload, n.File, n.Table = formatVersion, s.upload.ID, s.upload.Name, s.job.TableName()
	n.Choices, n.Mode = fmt.Sprintf("choices-%.12x.json", sha256.Sum256(choices)), s.choices.getMode()
	if err := s.upload.save(n.Choices, s.choices); err != nil {
		return Job{}, err
	}
	text, _ := json.Marshal(n) // plain fields cannot fail
	var id string
	err := h.useDatabase(ctx, func(ctx context.Context) error {
		h.keeping.Lock()
		defer h.keeping.Unlock()
		_, err := h.upload(n.Upload)
		if err == nil {
			id, err = h.runner.Submit(ctx, s.job, string(text))
		}
		return err
	})
	if err != nil {
		return Job{}, s.upload.explain(err)
	}
	return h.Job(ctx, id)
}

// Job returns one import, or cluster.ErrUnknownJob.
func (h *Hub) Job(ctx context.Context, id string) (Job, error) {
	status, err := h.runner.Status(ctx, id)
	j, ok := jobOf(status)
	if err == nil && !ok {
		err = cluster.ErrUnknownJob
	}
	return j, err
}

// Jobs returns the imports, newest first.
func (h *Hub) Jobs(ctx context.Context) ([]Job, error) {
	statuses, err := h.runner.List(ctx)
	all := []Job{}
	for _, status := range statuses {
		if j, ok := jobOf(status); ok {
			all = append(all, j)
		}
	}
	return all, err
}

// Cancel stops an import. The rows that are in stay.
func (h *Hub) Cancel(ctx context.Context, j Job) error { return h.runner.Cancel(ctx, j.ID) }

// Rows is some rows of a table.
type Rows struct {
	Columns []string   `json:"columns"`
	Rows    [][]string `json:"rows"`
}

// Latest returns the newest rows of an import's table.
func (h *Hub) Latest(ctx context.Context, j Job) (rows Rows, err error) {
	const most = 20
	err = h.useDatabase(ctx, func(ctx context.Context) (err error) {
		rows.Columns, rows.Rows, err = h.db.Table(sqldb.Spec{Name: j.Table}).Tail(ctx, most)
		return err
	})
	for _, row := range rows.Rows {
		for i := range row {
			row[i] = shorten(row[i], maxCell)
		}
	}
	return rows, err
}
