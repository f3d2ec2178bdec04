package filter

import (
	"cmp"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/oschwald/maxminddb-golang/v2"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/plugin"
)

type geoipOptions struct {
	Source      *event.Path `opt:"source,required" doc:"The field with the IP address. Of an array, the first element."`
	Database    string      `opt:"database" doc:"A database in MaxMind's .mmdb format, such as GeoLite2-City.mmdb. Without it: GeoLite2-City.mmdb or GeoLite2-ASN.mmdb in the state directory, or else where geoipupdate puts it: $GEOIPUPDATE_DB_DIR, /usr/share/GeoIP, /var/lib/GeoIP or /usr/local/share/GeoIP. None is built in."`
	DefaultType string      `opt:"default_database_type" default:"City" enum:"City,ASN" doc:"Which of those two to read."`
	Target      *event.Path `opt:"target" doc:"The field to put the results beneath. Without it: geoip, or under ECS the parent of a source such as [client][ip]."`
	Fields      []string    `opt:"fields" doc:"The results to add, by their legacy names. Without it: the usual ones for the database."`
	CacheSize   int         `opt:"cache_size" default:"1000" min:"1" doc:"How many of the database's records each worker remembers."`
	FailureTags []string    `opt:"tag_on_failure" default:"[\"_geoip_lookup_failure\"]" doc:"Tags for an event whose address is missing, invalid or not in the database."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "geoip",
		Summary: "Adds the place or the network operator of an IP address, from your own database file.",
		Details: "It reads City, Country, ASN, ISP, Domain, Anonymous IP and Enterprise databases, and others with their layout. " +
			"A host name is a failure, since nothing is looked up over the network. " +
			"To update the database, move a new file into its place and restart; do not write into the one in use.\n\n" + geoipFieldTable(),
		Example: `geoip { source => "clientip" database => "GeoLite2-City.mmdb" }`,
		Ignored: []string{"lru_cache_size"},
	}, newGeoip)
}

type geoipFilter struct {
	geoipOptions
	reader  *maxminddb.Reader
	ip      *event.Path // where the address goes, if anywhere
	results []geoipResult
	cache   enrichmentCache[uintptr]
}

// geoipResult is a chosen field, with its place in the event.
type geoipResult struct {
	path *event.Path
	read func(*geoipRecord) event.Value
}

func newGeoip(env *plugin.Env, o geoipOptions) (plugin.Filter, error) {
	reader, err := plugin.Shared(env, func() (*maxminddb.Reader, error) { return geoipOpen(env, o) })
	if err != nil {
		return nil, err
	}
	switch names := o.Source.Names(); {
	case o.Target != nil:
	case !env.ECS:
		o.Target = event.ParsePath("geoip")
	case len(names) > 1 && names[len(names)-1] == "ip":
		o.Target = event.PathOf(names[:len(names)-1]...)
	default:
		return nil, plugin.BadOption("source", "under ECS it needs a target, unless its source ends in [ip]").WithHint(`add target => "source"`)
	}
	if len(o.Fields) == 0 {
		o.Fields = geoipDefaults(reader.Metadata.DatabaseType, env.ECS)
	}
	f := &geoipFilter{geoipOptions: o, reader: reader}
	f.cache.size = o.CacheSize
	for _, name := range o.Fields {
		if err := f.choose(env, name); err != nil {
			return nil, err
		}
	}
	return plugin.WithTraits(plugin.FilterFunc(f.filter), plugin.FilterTraits{Handles: []*event.Path{o.Target}}), nil
}

func geoipOpen(env *plugin.Env, o geoipOptions) (*maxminddb.Reader, error) {
	path := o.Database
	if path == "" {
		path = findGeoipDatabase(env.DataDir, "GeoLite2-"+o.DefaultType+".mmdb")
	}
	reader, err := maxminddb.Open(path)
	if o.Database == "" && errors.Is(err, fs.ErrNotExist) {
		return nil, plugin.BadOption("database", "a database file is needed, and none is built in").
			WithHint("run geoipupdate, or get one from maxmind.com or db-ip.com and save it as %s or name it in the database option", path)
	} else if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return nil, plugin.BadOption("database", "cannot read the database: %v", err)
	} else if err != nil {
		return nil, plugin.BadOption("database", "%s is not a database in the .mmdb format", path).
			WithHint("unpack it if it is an archive; the .dat and CSV editions cannot be used")
	}
	return reader, nil
}

// findGeoipDatabase returns the first existing file called name in stateDirectory or
// a directory of geoipupdate, and otherwise the path in stateDirectory.
func findGeoipDatabase(stateDirectory, name string) string {
	directories := []string{stateDirectory, "/usr/share/GeoIP", "/var/lib/GeoIP", "/usr/local/share/GeoIP", "/opt/homebrew/var/GeoIP", "/usr/local/var/GeoIP"}
	if directory := os.Getenv("GEOIPUPDATE_DB_DIR"); directory != "" {
		directories = []string{stateDirectory, directory}
	} else if runtime.GOOS == "windows" {
		directories = []string{stateDirectory, filepath.Join(os.Getenv("ProgramData"), "MaxMind", "GeoIPUpdate", "GeoIP")}
	}
	for _, directory := range directories {
		if _, err := os.Stat(filepath.Join(directory, name)); err == nil {
			return filepath.Join(directory, name)
		}
	}
	return filepath.Join(stateDirectory, name)
}

// choose adds a field to the results.
func (f *geoipFilter) choose(env *plugin.Env, name string) error {
	known, found := []string{"ip"}, false
	if name = strings.ToLower(name); name == "ip" {
		f.ip = event.PathOf("ip").Under(f.Target)
		return nil
	}
	name = cmp.Or(geoipAliases[name], name)
	for _, field := range geoipFields {
		if known = append(known, field.name()); field.name() != name {
			continue
		}
		if found = true; !env.ECS || field.ecs != "" {
			f.results = append(f.results, geoipResult{env.Field(field.legacy, field.ecs).Under(f.Target), field.read})
		}
	}
	if found {
		return nil
	}
	problem := plugin.BadOption("fields", "there is no field %q", name)
	if closest, ok := diag.Closest(name, known); ok {
		return problem.WithHint("did you mean %q?", closest)
	}
	return problem.WithHint("the fields are %s", strings.Join(slices.Compact(known), ", "))
}

func (f *geoipFilter) filter(e *event.Event) {
	text, _ := firstValue(e.Get(f.Source)).Str()
	text = strings.TrimSpace(text)
	address, err := netip.ParseAddr(text)
	if err != nil {
		e.Fail(f.FailureTags...)
		return
	}
	fields := f.lookup(address.Unmap())
	fields.makeRoom(e, f.Target) // as in Logstash, an unknown address leaves an empty hash
	if fields == nil || f.ip != nil && e.Set(f.ip, event.String(text)) != nil || !fields.apply(e, f.Target) {
		e.Fail(f.FailureTags...)
	}
}

// lookup returns nil for an address that the database does not know. Many
// networks share a record, so that is what the cache goes by.
func (f *geoipFilter) lookup(address netip.Addr) enrichment {
	result := f.reader.Lookup(address)
	if !result.Found() {
		return nil
	}
	fields, known, recent := f.cache.get(result.Offset())
	if !known {
		fields = f.decode(result)
	}
	if !recent {
		f.cache.put(result.Offset(), fields)
	}
	return fields
}

func (f *geoipFilter) decode(result maxminddb.Result) enrichment {
	var record geoipRecord
	if result.Decode(&record) != nil || strings.Contains(f.reader.Metadata.DatabaseType, "City") && record.Location.Latitude == nil {
		return nil
	}
	fields := make(enrichment, 0, len(f.results))
	for _, r := range f.results {
		if v := r.read(&record); !v.IsNull() {
			fields = fields.with(r.path, f.Target, v)
		}
	}
	return fields
}
