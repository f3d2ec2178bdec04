package filter

import (
	"os"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/transform/useragent"
	"datastash/plugin"
)

type useragentOptions struct {
	Source    *event.Path `opt:"source,required" doc:"The field with the User-Agent header. Of an array, the first element."`
	Target    *event.Path `opt:"target" doc:"The field to put the results beneath. Without it: the top of the event, or user_agent under ECS."`
	Prefix    string      `opt:"prefix" doc:"Text to put before the name of each legacy field."`
	Regexes   string      `opt:"regexes" doc:"A regexes.yaml file of the ua-parser project, in place of the built-in one."`
	CacheSize int         `opt:"lru_cache_size" default:"100000" min:"1" doc:"How many headers each worker remembers."`
}

const (
	useragentFailure = "_useragentfailure"
	// useragentLongest bounds the work for one header, and the memory of the cache.
	useragentLongest = 2048
)

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "useragent",
		Summary: "Names the browser, operating system and device in a User-Agent header.",
		Details: "The legacy fields are `name`, `version`, `major`, `minor`, `patch`, `device`, `os`, `os_name`, `os_full`, `os_version`, " +
			"`os_major`, `os_minor` and `os_patch`. Under ECS they are `name`, `version`, `[device][name]`, `[os][name]`, `[os][version]` and `[os][full]`, " +
			"with the parts of the versions beneath `[@metadata][filter][user_agent]`.\n\n" +
			"A name that is not known is `Other`. Only the first 2,048 bytes are read. An event without a header is left as it is, " +
			"and a target that holds something other than a hash adds the tag `" + useragentFailure + "`.",
		Example: `useragent { source => "agent" target => "browser" }`,
	}, newUseragent)
}

// useragentFields lists each result with its legacy and its ECS name.
var useragentFields = []struct {
	legacy, ecs string
	text        func(useragent.Agent) string
}{
	{"name", "name", func(a useragent.Agent) string { return a.Browser.Name }},
	{"version", "version", func(a useragent.Agent) string { return a.Browser.Version() }},
	{"major", useragentMetadata + "[version][major]", func(a useragent.Agent) string { return a.Browser.Major }},
	{"minor", useragentMetadata + "[version][minor]", func(a useragent.Agent) string { return a.Browser.Minor }},
	{"patch", useragentMetadata + "[version][patch]", func(a useragent.Agent) string { return a.Browser.Patch }},
	{"device", "[device][name]", func(a useragent.Agent) string { return a.Device }},
	{"os", "", func(a useragent.Agent) string { return a.System.Name }},
	{"os_name", "[os][name]", func(a useragent.Agent) string { return a.System.Name }},
	{"os_full", "[os][full]", func(a useragent.Agent) string { return strings.TrimSpace(a.System.Name + " " + a.System.Version()) }},
	{"os_version", "[os][version]", func(a useragent.Agent) string { return a.System.Version() }},
	{"os_major", useragentMetadata + "[os][version][major]", func(a useragent.Agent) string { return a.System.Major }},
	{"os_minor", useragentMetadata + "[os][version][minor]", func(a useragent.Agent) string { return a.System.Minor }},
	{"os_patch", useragentMetadata + "[os][version][patch]", func(a useragent.Agent) string { return a.System.Patch }},
}

const useragentMetadata = "[@metadata][filter][user_agent]"

type useragentFilter struct {
	source  *event.Path
	target  *event.Path
	inPlace bool
	parser  func() (*useragent.Parser, error)
	paths   []*event.Path // as in useragentFields; nil for one that is left out
	cache   enrichmentCache[string]
}

func newUseragent(env *plugin.Env, o useragentOptions) (plugin.Filter, error) {
	if env.ECS && o.Target == nil {
		o.Target = event.ParsePath("user_agent")
	}
	f := &useragentFilter{source: o.Source, target: o.Target, inPlace: o.Target != nil && samePath(o.Source, o.Target), parser: useragent.Default}
	f.cache.size = o.CacheSize
	for _, field := range useragentFields {
		var path *event.Path
		switch {
		case !env.ECS:
			path = event.PathOf(o.Prefix + field.legacy).Under(o.Target)
		case strings.HasPrefix(field.ecs, useragentMetadata):
			path = event.ParsePath(field.ecs)
		case field.ecs != "":
			path = event.ParsePath(field.ecs).Under(o.Target)
		}
		f.paths = append(f.paths, path)
	}
	if o.Regexes != "" {
		parser, err := plugin.Shared(env, func() (*useragent.Parser, error) {
			definitions, err := os.ReadFile(o.Regexes)
			if err != nil {
				return nil, err
			}
			return useragent.New(definitions)
		})
		if err != nil {
			return nil, plugin.BadOption("regexes", "cannot use %s: %v", o.Regexes, err)
		}
		f.parser = func() (*useragent.Parser, error) { return parser, nil }
	}
	handled := slices.DeleteFunc(slices.Clone(f.paths), func(path *event.Path) bool { return path == nil })
	traits := plugin.FilterTraits{Handles: handled, Converts: [][2]*event.Path{{o.Source, handled[0]}}}
	return plugin.WithTraits(plugin.FilterFunc(f.filter), traits), nil
}

func (f *useragentFilter) filter(e *event.Event) {
	header, _ := firstValue(e.Get(f.source)).Str()
	if header == "" {
		e.Skip()
		return
	}
	if len(header) > useragentLongest {
		header = strings.ToValidUTF8(header[:useragentLongest], "")
	}
	fields, known, recent := f.cache.get(header)
	if !known {
		fields = f.parse(header)
	}
	if !recent {
		f.cache.put(strings.Clone(header), fields)
	}
	if f.inPlace {
		e.Remove(f.source)
	}
	fields.makeRoom(e, f.target)
	if fields == nil || !fields.apply(e, f.target) {
		e.Fail(useragentFailure)
	}
}

func (f *useragentFilter) parse(header string) (fields enrichment) {
	parser, err := f.parser()
	if err != nil {
		return nil
	}
	agent := parser.Parse(header)
	for i, field := range useragentFields {
		if text := field.text(agent); text != "" && f.paths[i] != nil {
			fields = fields.with(f.paths[i], f.target, event.String(text))
		}
	}
	return fields
}
