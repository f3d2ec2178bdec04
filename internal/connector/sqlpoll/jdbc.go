// Package sqlpoll polls a database as Logstash's jdbc input does, without Java.
//
// The position is the highest delivered value of the tracking column, with the
// hashes of the rows that have it. The next poll turns "> :sql_last_value" into
// ">=" and passes over those rows, so one that came later with the same value
// is still read. If the statement sorts by the column, each block carries such
// a position; otherwise only the end of a poll does.
package sqlpoll

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding"

	"datastash/event"
	"datastash/internal/base/retry"
	"datastash/internal/config/schedule"
	"datastash/internal/connector/sqldb"
	"datastash/internal/storage/state"
	"datastash/plugin"
)

// Config says what to read, and when.
type Config struct {
	Database
	Statement  *Statement
	Parameters map[string]event.Value
	Schedule   schedule.Schedule
	// PageSize, if set, repeats the statement with :offset and :size.
	PageSize int64

	// Column is the tracking column, and ByTime says that it holds times. With
	// none, the last value is when the last poll began.
	Column string
	ByTime bool
	// File, if set, is kept as Logstash keeps its last-run file.
	File string
	// Clean ignores what is saved, and Forget saves nothing either.
	Clean, Forget bool

	Zone      Zone
	Lowercase bool
	Target    *event.Path
	// Charset gives that of a column whose bytes are not UTF-8, or nil.
	Charset func(column string) encoding.Encoding
}

// Input is a plugin.Input.
type Input struct {
	Config
	env *plugin.Env
	db  *sqldb.DB

	// store is nil if the statement has no use for a position.
	store    plugin.Positions
	position position
	lock     io.Closer
	// block is the next to be sent. All polls are one source.
	block  plugin.Block
	warned map[string]bool
}

// New returns an input that touches nothing until Open.
func New(env *plugin.Env, c Config, o retry.Options) *Input {
	return &Input{
		Config: c, env: env, db: sqldb.OpenReader(c.Address, retry.New(o, env.Log, env.Finite)), warned: map[string]bool{},
		block: plugin.Block{Source: &plugin.Source{Name: c.Address.String(), ID: plugin.NewID()}, Delimiter: "\n"},
	}
}

// Traits says whether the input ends.
func (in *Input) Traits() plugin.InputTraits { return plugin.InputTraits{Finite: in.Schedule.Finite()} }

// Open finds the position.
func (in *Input) Open(context.Context) (err error) {
	if !in.Statement.uses(LastValue) {
		return nil
	}
	path := ""
	if in.Forget {
		in.File, path = "", "/dev/null"
	} else if err := in.claimFile(); err != nil {
		return err
	}
	if in.store, err = in.env.Positions(path, in.key()); err != nil {
		return err
	}
	if in.position, err = in.load(); err != nil {
		return err
	}
	shared := filepath.Join(in.env.DataDir, "plugins", "inputs", "jdbc", "logstash_jdbc_last_run")
	if _, err := os.Stat(shared); err == nil && in.File == "" && in.position.Last == "" && !in.Forget && !in.Clean {
		in.env.Log.Warn(shared + " may be another statement's, so all rows are read; to go on from it, name it in last_run_metadata_path")
	}
	return in.store.Put(positionKey, in.position.encode())
}

// claimFile keeps two inputs from taking each other's value, and skipping rows.
func (in *Input) claimFile() (err error) {
	if in.File == "" {
		return nil
	}
	if in.File, err = filepath.Abs(in.File); err != nil {
		return err
	}
	if info, err := os.Stat(in.File); err == nil && info.IsDir() {
		return fmt.Errorf("last_run_metadata_path must name a file, but %s is a folder", in.File)
	}
	lock, err := state.Lock(filepath.Join(in.env.DataDir, "locks", state.Name("jdbc", in.File)))
	if errors.Is(err, state.ErrLocked) {
		return fmt.Errorf("another jdbc input is using %s; give each a last_run_metadata_path of its own", in.File)
	} else if err == nil {
		in.lock = lock
	}
	return err
}

// Run polls until the schedule or ctx ends. A statement that has worked before
// and now fails is tried again at the next time.
func (in *Input) Run(ctx context.Context, sink plugin.Sink) error {
	worked := false
	return in.Schedule.Run(ctx, func() error {
		p := newPoll(in, sink)
		failure := p.read(ctx)
		p.sent.close()
		in.db.Close() // Hours may pass before the next poll.
		if err := p.finish(failure == nil); err != nil {
			return err
		}
		switch {
		case failure == nil || ctx.Err() != nil:
			worked = true
		case worked:
			in.env.Log.Error(failure.Error())
		default:
			return failure
		}
		return nil
	})
}

// Close gives up the last-run file.
func (in *Input) Close() error {
	if in.lock == nil {
		return nil
	}
	return in.lock.Close()
}

func (in *Input) warnOnce(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !in.warned[text] {
		in.warned[text] = true
		in.env.Log.Warn(text)
	}
}
