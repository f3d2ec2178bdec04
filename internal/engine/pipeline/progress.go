package pipeline

import (
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"datastash/plugin"
)

// Counts add up: Read + Added = Written + Dropped + SetAside. They cover the
// rows whose outcome is final.
type Counts struct {
	Read int64 `json:"Read"`
	// Added are the events that filters made, such as split's.
	Added    int64 `json:"Added"`
	Written  int64 `json:"Written"`
	Dropped  int64 `json:"Dropped"`
	SetAside int64 `json:"SetAside"`
	// EscapedFormulas counts the delivered CSV cells that got a leading apostrophe.
	EscapedFormulas int64 `json:"escaped_formulas,omitempty"`
	// Tags counts the events that went on with each failure tag.
	Tags map[string]int64 `json:"Tags"`
}

// Add adds other's counts.
func (c *Counts) Add(other Counts) {
	c.Read += other.Read
	c.Added += other.Added
	c.Written += other.Written
	c.Dropped += other.Dropped
	c.SetAside += other.SetAside
	c.EscapedFormulas += other.EscapedFormulas
	for tag, n := range other.Tags {
		c.countTag(tag, n)
	}
}

func (c *Counts) countTag(tag string, n int64) {
	if c.Tags == nil {
		c.Tags = map[string]int64{}
	}
	c.Tags[tag] += n
}

// Progress is how far a run has come.
type Progress struct {
	Counts
	// Bytes have been read, of Expected, which is 0 if it is not known.
	Bytes    int64 `json:"Bytes"`
	Expected int64 `json:"Expected"`
	// Rejects is the file that holds the rejected rows, if there are any.
	Rejects string `json:"Rejects"`
}

// Merge adds another run's progress.
func (p *Progress) Merge(other Progress) {
	p.Add(other.Counts)
	p.Bytes, p.Expected = p.Bytes+other.Bytes, p.Expected+other.Expected
	if !strings.Contains(p.Rejects, other.Rejects) {
		p.Rejects = strings.TrimPrefix(p.Rejects+", "+other.Rejects, ", ")
	}
}

type progress struct {
	sync.Mutex
	Progress
}

func (p *progress) update(change func(*Progress)) {
	p.Lock()
	defer p.Unlock()
	change(&p.Progress)
}

// retractRows removes rows from the counts that were written but not committed.
func (p *progress) retractRows(rowCount int64) {
	p.update(func(p *Progress) { p.Add(Counts{Read: -rowCount, Written: -rowCount}) })
}

// Progress may be called at any time.
func (p *Plan) Progress() (now Progress) {
	p.progress.update(func(p *Progress) {
		now = *p
		now.Tags = maps.Clone(p.Tags)
	})
	return now
}

// Meter counts the work of one plugin.
type Meter struct{ in, out, nanos atomic.Int64 }

func (m *Meter) add(in, out int, duration time.Duration) {
	m.in.Add(int64(in))
	m.out.Add(int64(out))
	m.nanos.Add(int64(duration))
}

// Reading is one plugin's work so far.
type Reading struct {
	Kind     plugin.Kind
	Name, ID string
	In, Out  int64
	Took     time.Duration
}

// Readings returns each plugin's work so far, in written order.
func (p *Plan) Readings() (all []Reading) {
	read := func(kind plugin.Kind, instance *pluginInstance) {
		all = append(all, Reading{kind, instance.name, instance.env.ID, instance.meter.in.Load(), instance.meter.out.Load(), time.Duration(instance.meter.nanos.Load())})
	}
	for _, in := range p.inputs {
		read(plugin.KindInput, in.pluginInstance)
	}
	for _, instance := range p.filters {
		read(plugin.KindFilter, instance)
	}
	for _, o := range p.outputs {
		read(plugin.KindOutput, o.pluginInstance)
	}
	return all
}
