package rubyhost

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"datastash/event"
	"datastash/plugin"
)

// loadTimeout bounds init and register, which may read large files.
const loadTimeout = 5 * time.Minute

// pool holds the processes of one pipeline. A new one starts only if all are busy.
type pool struct {
	// If a program is stateful, each request holds exclusive, so that there is one process.
	isStateful bool
	exclusive  sync.Mutex

	mu       sync.Mutex
	programs []*Program
	idle     []*process
	// userCount is the number of filter copies that have run and are not closed.
	userCount int
}

type poolKey struct{}

func getPool(env *plugin.Env) *pool {
	stored, _ := env.PipelineValues.LoadOrStore(poolKey{}, new(pool))
	return stored.(*pool)
}

func (p *pool) acquire(b *event.Batch) (*process, error) {
	p.mu.Lock()
	if count := len(p.idle); count > 0 {
		defer p.mu.Unlock()
		idle := p.idle[count-1]
		p.idle = p.idle[:count-1]
		return idle, nil
	}
	p.mu.Unlock()
	started, err := startProcess()
	if err == nil {
		err = p.loadPrograms(b, started)
	}
	return started, err
}

// loadPrograms runs the start-up code of all filters in config order, since one may define what another uses.
func (p *pool) loadPrograms(b *event.Batch, started *process) error {
	var definitions []*Definition
	for _, program := range p.programs {
		definitions = append(definitions, &program.Definition)
	}
	level := slog.LevelDebug - 4
	for level < slog.LevelError && !p.programs[0].env.Log.Enabled(context.Background(), level) {
		level += 4
	}
	encoded, _ := json.Marshal(definitions) // plain data always encodes
	results, err := started.exchange(b, fmt.Appendf(nil, "[\"load\",%d,%s]\n", level, encoded), loadTimeout)
	if err != nil {
		return err
	}
	for i, result := range results {
		program := p.programs[i]
		if failure := program.readMessages(nil, result.Array()); failure != nil {
			started.close()
			return fmt.Errorf("the filter %s cannot start: %w", program.env.ID, failure)
		}
	}
	return nil
}

func (p *pool) release(used *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, used)
}

// addUsers changes userCount, and closes the processes once it is 0.
func (p *pool) addUsers(delta int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.userCount += delta; p.userCount > 0 {
		return
	}
	var closing sync.WaitGroup
	for _, idle := range p.idle {
		closing.Go(idle.close)
	}
	closing.Wait()
	p.idle = nil
}
