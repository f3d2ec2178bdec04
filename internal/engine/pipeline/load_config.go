package pipeline

import (
	"maps"
	"slices"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/config/headerfilter"
	"datastash/internal/config/logstash"
	"datastash/internal/config/options"
	"datastash/plugin"
)

// AddFiles parses files as one config and adds it. If inline, a missing input
// is stdin and a missing output is stdout, as with Logstash's -e.
func (p *Plan) AddFiles(inline bool, files ...*diag.File) {
	config := p.parseFiles(files...)
	if config == nil {
		return
	}
	if inline && (config.Inputs == nil || config.Outputs == nil) {
		implied, _ := logstash.Parse(p.Syntax, &diag.File{Text: `input { stdin { type => "stdin" } } output { stdout {} }`})
		if config.Inputs == nil {
			config.Inputs = implied.Inputs
		}
		if config.Outputs == nil {
			config.Outputs = implied.Outputs
		}
	}
	if config.Inputs != nil && config.Outputs == nil {
		p.problems.Add(&diag.Problem{Warning: true, Message: "the config has no output, so every row will be dropped"})
	}
	p.AddConfig(config)
}

// AddFilters parses a config that may have only filter sections, and adds it.
func (p *Plan) AddFilters(file *diag.File) {
	config := p.parseFiles(file)
	if config != nil && (config.Inputs != nil || config.Outputs != nil) {
		p.problems.Add(&diag.Problem{Message: file.Name + " has an input or output section", Hint: "keep only filter { ... }"})
	} else if config != nil {
		p.AddConfig(config)
		p.refuseFlushers()
	}
}

func (p *Plan) parseFiles(files ...*diag.File) *logstash.Config {
	config, problems := logstash.Parse(p.Syntax, files...)
	for _, problem := range problems {
		p.problems.Add(problem)
	}
	return config
}

// AddConfig builds the plugins of a config, and records all its problems.
func (p *Plan) AddConfig(config *logstash.Config) {
	for _, node := range config.Inputs {
		if branching, ok := node.(*logstash.If); ok {
			p.problems.Add(diag.Errorf(branching.Branches[0].Test.Span, "an input cannot have a condition, since there is no event yet").
				WithHint("give the input a type or tags, and test those in the filter or output section"))
		}
	}
	logstash.Walk(config.Inputs, p.loadInput, nil)
	logstash.Walk(config.Filters, p.loadFilter, p.loadTest)
	logstash.Walk(config.Outputs, p.loadOutput, p.loadTest)
	p.config.Filters = append(p.config.Filters, config.Filters...)
	p.config.Outputs = append(p.config.Outputs, config.Outputs...)
}

func (p *Plan) loadTest(test *logstash.Expr) {
	p.tested = append(p.tested, test)
	if _, err := compileTest(test); err != nil {
		p.problems.Add(diag.Errorf(test.Right.Span, "%v", err))
	}
}

func (p *Plan) loadInput(block *logstash.Plugin) {
	var common InputOptions
	p.wholeFileCodec = nil
	if instance, in, ok := p.load[plugin.Input](plugin.KindInput, block, &common); ok {
		traits := traitsOf[plugin.InputTraits](in)
		p.inputs = append(p.inputs, &input{pluginInstance: instance, Input: in, InputOptions: common, traits: traits})
		if codec := p.wholeFileCodec; codec != nil && !traits.ReadsWholeFiles {
			p.problems.Add(diag.Errorf(codec.NameSpan, "the %s codec needs whole files, which this input does not give", codec.Name).
				WithHint(`use stdin, or the file input with mode => "read" or under --once`))
		}
	}
}

func (p *Plan) loadFilter(block *logstash.Plugin) {
	var common FilterOptions
	if instance, filter, ok := p.load[plugin.Filter](plugin.KindFilter, block, &common); ok {
		common.prepare()
		instance.common, instance.spare, instance.traits = common, filter, traitsOf[plugin.FilterTraits](filter)
		if reader, ok := filter.(headerfilter.Filter); ok {
			instance.headerSpec = reader.Spec()
			instance.followsStateful = slices.ContainsFunc(p.filters, func(earlier *pluginInstance) bool { return earlier.traits.Stateful })
			if instance.headerSpec.ReadsMessage() {
				p.lineReaders = append(p.lineReaders, instance)
			}
		}
		_, instance.hasTraits = filter.(interface{ Traits() plugin.FilterTraits })
		_, instance.isFlusher = filter.(plugin.FlushingFilter)
		instance.traits.Ordered = instance.traits.Ordered || instance.isFlusher
		instance.env.Decorate, instance.env.Redact = instance.common.decorate, p.redactMessage
		instance.env.IsImmutable = func(path *event.Path) bool { return p.isImmutable(instance, path) }
		p.filters = append(p.filters, instance)
	}
}

func (p *Plan) loadOutput(block *logstash.Plugin) {
	if instance, out, ok := p.load[plugin.Output](plugin.KindOutput, block, new(OutputOptions)); ok {
		p.addOutput(instance, out)
	}
}

// load builds one block. common takes the options that all of its kind have.
func (p *Plan) load[T, C any](kind plugin.Kind, block *logstash.Plugin, common *C) (instance *pluginInstance, built T, ok bool) {
	if block.Span.File != nil {
		p.text = append(p.text, block.Span.Text())
	}
	instance = p.newInstance(kind, block)
	if instance.definition = plugin.Lookup(kind, block.Name); instance.definition == nil {
		p.problems.Add(describeUnknownPlugin(kind, block.Name, block.NameSpan))
		return instance, built, false
	}
	for _, option := range block.Options {
		if option.Name == "id" && !option.Value.IsUnresolved {
			if first, taken := p.ids[option.Value.Text]; taken {
				p.problems.Add(diag.Errorf(option.Value.Span, "the id %q is already used at %s", option.Value.Text, first).
					WithHint("give each plugin an id of its own"))
			}
			instance.env.ID, p.ids[option.Value.Text] = option.Value.Text, option.Value.Span
		}
	}
	applyECSOption(instance.env, block)
	built, ok = p.build[T](instance.env, instance.definition, block, common, &p.problems)
	return instance, built, ok
}

func applyECSOption(env *plugin.Env, block *logstash.Plugin) {
	for _, option := range block.Options {
		if option.Name == "ecs_compatibility" {
			env.ECS = option.Value.Text != "disabled"
		}
	}
}

// build decodes a block's options and calls its constructor.
func (p *Plan) build[T, C any](env *plugin.Env, d *plugin.Definition, block *logstash.Plugin, common *C, problems *diag.List) (built T, ok bool) {
	var fields []*event.Path
	decoder := options.Decoder{Problems: problems, Fields: &fields, Codec: func(v logstash.Value, problems *diag.List) *plugin.Codec {
		return p.buildCodec(env, d.Kind, v, problems)
	}}
	doc := d.Doc
	doc.Ignored = slices.Concat(doc.Ignored, ignoredOptions[d.Kind])
	if d.Kind == plugin.KindFilter || d.Kind == plugin.KindOutput {
		doc.Refused = maps.Clone(formerConditions)
		maps.Copy(doc.Refused, d.Refused)
	}
	own := d.Options()
	if !decoder.Decode(block, doc, own, common) {
		return built, false
	}
	p.optionFields.LoadOrStore(block, fields)
	made, err := d.New(env, own)
	if err != nil {
		decoder.Blame(block, err)
		return built, false
	}
	return made.(T), true
}

// buildCodec builds the codec of a plugin of the given kind.
func (p *Plan) buildCodec(owner *plugin.Env, kind plugin.Kind, v logstash.Value, problems *diag.List) *plugin.Codec {
	block, config := &logstash.Plugin{Name: v.Text, NameSpan: v.Span}, v.Text
	if v.Kind == logstash.Block {
		if block, config = v.Plugin, v.Plugin.Name; block.Span.File != nil {
			config = block.Span.Text()
		}
	} else if !v.Scalar() {
		problems.Add(diag.Errorf(v.Span, "a plugin takes one codec").WithHint("write codec => json, or codec => json { ... }"))
		return nil
	}
	definition := plugin.Lookup(plugin.KindCodec, block.Name)
	if definition == nil {
		problems.Add(describeUnknownPlugin(plugin.KindCodec, block.Name, block.NameSpan))
		return nil
	}
	env := *owner
	applyECSOption(&env, block)
	codec, ok := p.build[*plugin.Codec](&env, definition, block, new(CommonOptions), problems)
	switch {
	case !ok:
		return nil
	case kind == plugin.KindInput && codec.NewStream != nil:
		p.wholeFileCodec = block
	case kind == plugin.KindInput && codec.Decode == nil:
		problems.Add(diag.Errorf(block.NameSpan, "the %s codec only writes, so an input cannot use it", block.Name))
	case kind == plugin.KindOutput && codec.Encode == nil:
		problems.Add(diag.Errorf(block.NameSpan, "the %s codec only reads, so an output cannot use it", block.Name))
	}
	codec.Name, codec.Config = block.Name, config
	return codec
}

func (p *Plan) parseCodec(env *plugin.Env, config string) (*plugin.Codec, error) {
	v, err := logstash.ParseValue(p.Syntax, &diag.File{Name: "codec", Text: config})
	if err != nil {
		return nil, err
	}
	var problems diag.List
	return p.buildCodec(env, plugin.KindCodec, v, &problems), problems.Err()
}

// newFilter returns a copy of a filter for one worker.
func (p *Plan) newFilter(instance *pluginInstance) (filter plugin.Filter, err error) {
	filter, instance.spare = instance.spare, nil
	if filter != nil {
		return filter, nil
	}
	if instance.newCopy != nil {
		return instance.newCopy()
	}
	var problems diag.List
	filter, ok := p.build[plugin.Filter](instance.env, instance.definition, instance.block, new(FilterOptions), &problems)
	if !ok {
		err = problems.Err()
	}
	return filter, err
}
