package codec

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/base/datetime"
	"datastash/internal/config/options"
	"datastash/internal/format/cef"
	"datastash/plugin"
)

type cefOptions struct {
	Delimiter       options.Delimiter `opt:"delimiter" doc:"What ends a message. Without it, a stream is cut into lines, and nothing is written after a message."`
	RawDataField    *event.Path       `opt:"raw_data_field" doc:"Field that gets the message's text."`
	Device          string            `opt:"device" default:"observer" enum:"observer,host" doc:"In ECS mode, the field under which the device's address and names go."`
	DefaultTimezone string            `opt:"default_timezone" doc:"In ECS mode, the zone of times without one, unless the message has dtz. By default this machine's."`
	Locale          string            `opt:"locale" doc:"In ECS mode, the language of month names."`
	Vendor          *event.Template   `opt:"vendor" default:"Elasticsearch" doc:"The device vendor to write."`
	Product         *event.Template   `opt:"product" default:"Logstash" doc:"The device product to write."`
	Version         *event.Template   `opt:"version" default:"1.0" doc:"The device version to write."`
	Signature       *event.Template   `opt:"signature" default:"Logstash" doc:"The event class id to write."`
	Name            *event.Template   `opt:"name" default:"Logstash" doc:"The event name to write."`
	Severity        *event.Template   `opt:"severity" default:"6" doc:"The severity to write. Anything but an integer from 0 to 10 is written as 6."`
	Fields          []*event.Path     `opt:"fields" doc:"Fields to write as extensions."`
	ReverseMapping  bool              `opt:"reverse_mapping" doc:"Write short keys such as src instead of sourceAddress."`
}

func init() {
	plugin.RegisterCodec(plugin.Doc{
		Name:    "cef",
		Summary: "Reads and writes ArcSight's Common Event Format.",
		Details: "Standard keys get their full names, such as `sourceAddress` for `src`, or in ECS mode names such as `[source][ip]`. " +
			"Values stay text, except times in ECS mode. A syslog header goes to `syslog`. Anything else goes to `message`, with the tag `_cefparsefailure`.",
		Example: `cef { delimiter => "\r\n" }`,
	}, newCEF)
}

type cefCodec struct {
	cefOptions
	dictionary    *cef.Dictionary
	headerPaths   [cef.HeaderFieldCount]*event.Path
	syslogPath    *event.Path
	timeParsers   []*datetime.Parser
	zone          *time.Location
	extensionKeys []string // parallel to Fields
}

func newCEF(env *plugin.Env, o cefOptions) (_ *plugin.Codec, err error) {
	c := &cefCodec{cefOptions: o, dictionary: cef.NewDictionary(env.ECS, o.Device), syslogPath: env.Field("syslog", "[log][syslog][header]"), zone: time.Local}
	c.headerPaths = [...]*event.Path{
		env.Field("cefVersion", "[cef][version]"), env.Field("deviceVendor", "[observer][vendor]"), env.Field("deviceProduct", "[observer][product]"),
		env.Field("deviceVersion", "[observer][version]"), env.Field("deviceEventClassId", "[event][code]"), env.Field("name", "[cef][name]"),
		env.Field("severity", "[event][severity]"),
	}
	for _, field := range o.Fields {
		c.extensionKeys = append(c.extensionKeys, c.dictionary.FindKey(field, o.ReverseMapping))
	}
	if o.DefaultTimezone != "" {
		if c.zone, err = datetime.Zone(o.DefaultTimezone); err != nil {
			return nil, plugin.BadOption("default_timezone", "%v", err)
		}
	}
	if err := c.compileTimeParsers(); err != nil {
		return nil, plugin.BadOption("locale", "%v", err)
	}
	codec := &plugin.Codec{Delimiter: string(o.Delimiter), Lines: o.Delimiter != "", Decode: c.decode, Encode: c.encode}
	if o.RawDataField != nil {
		codec.Parser, err = &plugin.Parser{Sources: []*event.Path{o.RawDataField}}, o.RawDataField.Err()
	}
	return codec, err
}

func (c *cefCodec) compileTimeParsers() error {
	formats := []string{"UNIX_MS", "ISO8601"}
	for _, date := range []string{"MMM dd yyyy", "MMM dd"} {
		for _, clock := range []string{" HH:mm:ss", " HH:mm:ss.SSS"} {
			formats = append(formats, date+clock, date+clock+" Z", date+clock+" ZZZ", date+clock+" z")
		}
	}
	var problems []error
	for _, format := range formats {
		parser, err := datetime.NewParser(format, datetime.Options{Locale: c.Locale})
		c.timeParsers, problems = append(c.timeParsers, parser), append(problems, err)
	}
	return cmp.Or(problems...)
}

func (c *cefCodec) decode(b *event.Batch, record string) {
	if strings.TrimSpace(record) == "" {
		return
	}
	e := b.NewEvent()
	if c.setFields(e, record) != nil {
		e.Fields = append(e.Fields[:0], event.Field{Key: event.MessageKey, Value: event.String(record)})
		e.Fail("_cefparsefailure")
	}
}

func (c *cefCodec) setFields(e *event.Event, record string) error {
	message, err := cef.Parse(record)
	if err != nil {
		return err
	}
	for i, text := range message.Header[:message.HeaderLength] {
		err = cmp.Or(err, e.Set(c.headerPaths[i], event.String(text)))
	}
	if message.Syslog != "" {
		err = cmp.Or(err, e.Set(c.syslogPath, event.String(message.Syslog)))
	}
	for key, text := range message.Extensions() {
		field, value := c.dictionary.FindField(e.Batch(), key), event.String(text)
		if field.IsTime {
			instant, errTime := c.parseTime(message, text)
			value, err = event.Time(instant), cmp.Or(err, errTime)
		}
		err = cmp.Or(err, e.Set(field.Path, value))
	}
	if c.RawDataField != nil {
		err = cmp.Or(err, e.Set(c.RawDataField, event.String(record)))
	}
	return err
}

var errInvalidCEFTime = errors.New("the time has no format of CEF")

func (c *cefCodec) parseTime(message cef.Message, text string) (_ time.Time, err error) {
	zone := c.zone
	for key, name := range message.Extensions() {
		if key == "dtz" || key == "deviceTimeZone" {
			if zone, err = datetime.Zone(strings.Clone(name)); err != nil {
				return time.Time{}, err
			}
		}
	}
	for _, parser := range c.timeParsers {
		if instant, ok := parser.Parse(text, zone); ok {
			return instant, nil
		}
	}
	return time.Time{}, errInvalidCEFTime
}

func (c *cefCodec) encode(dst []byte, e *event.Event) []byte {
	defaults := [...]string{"Elasticsearch", "Logstash", "1.0", "Logstash", "Logstash"}
	dst = append(dst, "CEF:0|"...)
	for i, template := range [...]*event.Template{c.Vendor, c.Product, c.Version, c.Signature, c.Name} {
		dst = append(dst, cef.EscapeHeader(cmp.Or(string(template.Append(nil, e)), defaults[i]))...)
		dst = append(dst, '|')
	}
	severity, isNumber := event.ParseFloat(strings.TrimSpace(string(c.Severity.Append(nil, e))))
	if !isNumber || severity != math.Trunc(severity) || severity < 0 || severity > 10 {
		severity = 6
	}
	dst = append(strconv.AppendInt(dst, int64(severity), 10), '|')
	separator := ""
	for i, field := range c.Fields {
		if value := e.Get(field); !value.IsNull() {
			dst = append(append(append(dst, separator...), c.extensionKeys[i]...), '=')
			dst, separator = append(dst, cef.EscapeValue(value.String())...), " "
		}
	}
	return append(dst, c.Delimiter...)
}
