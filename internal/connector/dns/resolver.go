// Package dns resolves names and addresses through hosts files and name servers,
// with the options of Logstash's dns filter.
package dns

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/idna"

	"datastash/event"
	"datastash/internal/storage/charset"
	"datastash/plugin"
)

// Options say where and how long a Resolver searches.
type Options struct {
	Nameserver event.Value   `opt:"nameserver" doc:"Servers as address or address:port, or a hash of address, search and ndots. By default the system's, unless hostsfile is given."`
	HostsFiles []string      `opt:"hostsfile" doc:"Files in the format of /etc/hosts, which are searched first."`
	Timeout    time.Duration `opt:"timeout" default:"0.5" doc:"Longest wait for one server's response."`
	MaxRetries int           `opt:"max_retries" default:"2" min:"0" doc:"How often a query without a response is repeated."`
}

// The errors of a Resolver. They do not quote the query, which may be a hidden value.
var (
	ErrNotFound   = errors.New("the name or address has no DNS record")
	ErrNoResponse = errors.New("no name server responded; check nameserver and timeout")
)

// Resolver is safe for concurrent use.
type Resolver struct {
	options          Options
	servers          []*net.Resolver
	searchDomains    []string
	minDotCount      int
	addresses, names map[string]string
}

// NewResolver reads the hosts files, and sends no query.
func NewResolver(o Options) (*Resolver, error) {
	r := &Resolver{options: o, minDotCount: 1, addresses: map[string]string{}, names: map[string]string{}}
	for _, path := range o.HostsFiles {
		text, err := charset.ReadFile(path)
		if err != nil {
			return nil, plugin.BadOption("hostsfile", "cannot read the hosts file: %v", err)
		}
		r.addHosts(text)
	}
	if !o.Nameserver.IsNull() {
		return r, r.configureServers(o.Nameserver)
	}
	if o.HostsFiles == nil {
		r.servers = []*net.Resolver{net.DefaultResolver}
	}
	return r, nil
}

// addHosts keeps the first entry for each name and address.
func (r *Resolver) addHosts(text string) {
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		address, err := netip.ParseAddr(words[0])
		if err != nil {
			continue
		}
		if r.names[address.String()] == "" {
			r.names[address.String()] = words[1]
		}
		for _, name := range words[1:] {
			if name = strings.ToLower(name); r.addresses[name] == "" {
				r.addresses[name] = address.String()
			}
		}
	}
}

func (r *Resolver) configureServers(option event.Value) error {
	var b event.Batch
	addresses := option
	for _, field := range option.Fields() {
		switch field.Key.String() {
		case "address":
			addresses = field.Value
		case "search":
			for _, domain := range b.Items(field.Value) {
				r.searchDomains = append(r.searchDomains, domain.String())
			}
		case "ndots":
			count, ok := event.ParseInt(field.Value.String())
			if !ok {
				return plugin.BadOption("nameserver", "ndots must be an integer")
			}
			r.minDotCount = int(count.Int())
		default:
			return plugin.BadOption("nameserver", "nameserver has no key %q", field.Key).WithHint("the keys are address, search and ndots")
		}
	}
	for _, item := range b.Items(addresses) {
		server, isText := item.Str()
		if !isText || server == "" {
			return plugin.BadOption("nameserver", "nameserver needs addresses").WithHint(`write nameserver => ["192.0.2.53"]`)
		}
		if _, _, err := net.SplitHostPort(server); err != nil {
			server = net.JoinHostPort(server, "53")
		}
		r.servers = append(r.servers, &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, server)
		}})
	}
	return nil
}

// ResolveName returns the first address of name, IPv4 if it has one.
func (r *Resolver) ResolveName(ctx context.Context, name string) (string, error) {
	if _, err := netip.ParseAddr(name); err == nil {
		return "", ErrNotFound
	}
	if address := r.addresses[strings.ToLower(name)]; address != "" {
		return address, nil
	}
	if ascii, err := idna.ToASCII(name); err == nil {
		name = ascii
	}
	for _, candidate := range r.listCandidates(name) {
		for _, network := range []string{"ip4", "ip6"} {
			address, err := r.queryServers(ctx, func(ctx context.Context, server *net.Resolver) (string, error) {
				addresses, err := server.LookupNetIP(ctx, network, candidate)
				if len(addresses) == 0 {
					return "", err
				}
				return addresses[0].Unmap().String(), nil
			})
			if err != ErrNotFound {
				return address, err
			}
		}
	}
	return "", ErrNotFound
}

// listCandidates returns the names to query. With nameserver they end in a dot,
// so that the system's search domains do not apply.
func (r *Resolver) listCandidates(name string) []string {
	if r.options.Nameserver.IsNull() || strings.HasSuffix(name, ".") {
		return []string{name}
	}
	var candidates []string
	for _, domain := range r.searchDomains {
		candidates = append(candidates, name+"."+strings.TrimSuffix(domain, ".")+".")
	}
	if strings.Count(name, ".") >= r.minDotCount {
		return slices.Insert(candidates, 0, name+".")
	}
	return append(candidates, name+".")
}

// ResolveAddress returns the first host name of the IP address in text.
func (r *Resolver) ResolveAddress(ctx context.Context, text string) (string, error) {
	address, err := netip.ParseAddr(text)
	if err != nil {
		return "", ErrNotFound
	}
	if name := r.names[address.String()]; name != "" {
		return name, nil
	}
	return r.queryServers(ctx, func(ctx context.Context, server *net.Resolver) (string, error) {
		names, err := server.LookupAddr(ctx, address.String())
		if len(names) == 0 {
			return "", err
		}
		return strings.TrimSuffix(names[0], "."), nil
	})
}

// queryServers returns the result of the first server that responds.
func (r *Resolver) queryServers(ctx context.Context, query func(context.Context, *net.Resolver) (string, error)) (string, error) {
	if r.servers == nil {
		return "", ErrNotFound
	}
	for range r.options.MaxRetries + 1 {
		for _, server := range r.servers {
			ctx, cancel := context.WithTimeout(ctx, r.options.Timeout)
			result, err := query(ctx, server)
			cancel()
			if result != "" {
				return result, nil
			}
			if failure, ok := errors.AsType[*net.DNSError](err); !ok || !failure.Temporary() {
				return "", ErrNotFound
			}
		}
	}
	return "", ErrNoResponse
}
