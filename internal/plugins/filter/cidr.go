package filter

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"datastash/event"
	"datastash/internal/config/options"
	"datastash/internal/storage/charset"
	"datastash/plugin"
)

type cidrOptions struct {
	Addresses    []*event.Template `opt:"address" doc:"The addresses to check, such as %{clientip}."`
	AddressField *event.Path       `opt:"address_field" doc:"A field that holds an address or an array of them, in place of address."`
	Networks     []*event.Template `opt:"network" doc:"The networks, such as 10.0.0.0/8, 10.0.0.0/255.0.0.0 or fe80::/64. They may hold %{} placeholders."`
	Path         string            `opt:"network_path" doc:"A file of networks, in place of network. A # starts a comment."`
	Separator    options.Delimiter `opt:"separator" default:"\\n" doc:"What parts the networks in the file, besides a line end."`
	Interval     time.Duration     `opt:"refresh_interval" default:"600" doc:"How often to read the file again. 0 means never."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "cidr",
		Summary: "Applies add_tag and the other common options only if an IP address lies in one of some networks.",
		Details: "An address that is missing or invalid lies in no network. `::ffff:10.0.0.1` counts as `10.0.0.1`. " +
			"An invalid network in the config or the file is refused at load; if the file goes bad later, the last good list stays.",
		Example: `cidr { address => ["%{clientip}"] network => ["10.0.0.0/8", "fd00::/8"] add_tag => ["internal"] }`,
	}, newCIDR)
}

type cidrFilter struct {
	cidrOptions
	env      *plugin.Env
	fixed    cidrSet
	variable []*event.Template
	file     *cidrFile
}

// Traits declares that the filter creates no field.
func (f *cidrFilter) Traits() plugin.FilterTraits { return plugin.FilterTraits{} }

func newCIDR(env *plugin.Env, o cidrOptions) (plugin.Filter, error) {
	f := &cidrFilter{cidrOptions: o, env: env}
	if o.AddressField != nil && len(o.Addresses) > 0 {
		return nil, plugin.BadOption("address_field", "cidr takes address or address_field, not both")
	}
	if o.Path != "" {
		return f, f.openFile()
	}
	var fixed []string
	for _, network := range o.Networks {
		if network.Static() {
			fixed = append(fixed, network.String())
		} else {
			f.variable = append(f.variable, network)
		}
	}
	var err error
	if f.fixed, err = newCIDRSet(fixed); err != nil {
		return nil, plugin.BadOption("network", "%v", err)
	}
	return f, nil
}

func (f *cidrFilter) openFile() (err error) {
	if len(f.Networks) > 0 {
		return plugin.BadOption("network_path", "cidr takes network or network_path, not both")
	}
	f.file, err = plugin.Shared(f.env, func() (*cidrFile, error) {
		file := new(cidrFile)
		_, err := file.current(f.cidrOptions)
		return file, err
	})
	if err != nil {
		return plugin.BadOption("network_path", "%v", err)
	}
	return nil
}

func (f *cidrFilter) Filter(b *event.Batch) {
	if f.file != nil {
		var err error
		if f.fixed, err = f.file.current(f.cidrOptions); err != nil {
			f.env.Log.Warn("cidr keeps its old networks", "error", err)
		}
	}
	for _, e := range b.Events {
		if !f.matches(e) {
			e.Skip()
		}
	}
}

func (f *cidrFilter) matches(e *event.Event) bool {
	if b := e.Batch(); f.AddressField != nil {
		return slices.ContainsFunc(b.Items(e.Get(f.AddressField)), func(v event.Value) bool { return f.covers(e, b.Text(v)) })
	}
	return slices.ContainsFunc(f.Addresses, func(t *event.Template) bool { return f.covers(e, t.Text(e)) })
}

func (f *cidrFilter) covers(e *event.Event, text string) bool {
	address, ok := cidrParse(text)
	return ok && (f.fixed.covers(address) || slices.ContainsFunc(f.variable, func(t *event.Template) bool {
		network, ok := cidrParse(t.Text(e))
		return ok && cidrCovers(network, address)
	}))
}

// cidrParse reads an address with an optional length or mask.
func cidrParse(text string) (netip.Prefix, bool) {
	text, suffix, hasSuffix := strings.Cut(strings.TrimSpace(text), "/")
	address, err := netip.ParseAddr(text)
	if err != nil {
		return netip.Prefix{}, false
	}
	bits := address.BitLen()
	if hasSuffix {
		bits = cidrLength(suffix)
	}
	if address.Is4In6() && bits >= 96 {
		address, bits = address.Unmap(), bits-96
	}
	prefix, err := address.Prefix(bits)
	return prefix, err == nil
}

// cidrLength reads 24 or 255.255.255.0, and returns -1 for anything else.
func cidrLength(text string) int {
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	mask, _ := netip.ParseAddr(text)
	if ones, size := net.IPMask(mask.AsSlice()).Size(); size > 0 {
		return ones
	}
	return -1
}

func cidrCovers(outer, inner netip.Prefix) bool {
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}

// cidrSet is networks in order, none within another, so that a binary search finds the only candidate.
type cidrSet []netip.Prefix

func newCIDRSet(texts []string) (cidrSet, error) {
	networks := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		var ok bool
		if networks[i], ok = cidrParse(text); !ok {
			return nil, fmt.Errorf("%.60q is not a network; write it as 192.0.2.0/24 or 2001:db8::/32", text)
		}
	}
	slices.SortFunc(networks, netip.Prefix.Compare)
	var set cidrSet
	for _, network := range networks {
		if len(set) == 0 || !cidrCovers(set[len(set)-1], network) {
			set = append(set, network)
		}
	}
	return set, nil
}

func (s cidrSet) covers(address netip.Prefix) bool {
	i, found := slices.BinarySearchFunc(s, address, netip.Prefix.Compare)
	return found || i > 0 && cidrCovers(s[i-1], address)
}

// cidrFile is the networks of a file, shared by the workers.
type cidrFile struct {
	mu       sync.Mutex
	networks cidrSet
	read     time.Time
}

// current reads the file if that is due. An error comes with the last good networks.
func (f *cidrFile) current(o cidrOptions) (cidrSet, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.read.IsZero() && (o.Interval == 0 || time.Since(f.read) < o.Interval) {
		return f.networks, nil
	}
	f.read = time.Now()
	text, err := charset.ReadFile(o.Path)
	if err != nil {
		return f.networks, err
	}
	var texts []string
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line, _, _ = strings.Cut(line, "#")
		texts = append(texts, strings.Split(line, string(o.Separator))...)
	}
	networks, err := newCIDRSet(slices.DeleteFunc(texts, func(text string) bool { return strings.TrimSpace(text) == "" }))
	if err != nil {
		return f.networks, fmt.Errorf("%s: %w", o.Path, err)
	}
	f.networks = networks
	return networks, nil
}
