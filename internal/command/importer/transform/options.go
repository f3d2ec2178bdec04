// Package transform applies an import's transform flags to rows. They run as one
// filter after those of --filter, and use the same functions as the mutate, i18n and
// fingerprint filters and the config's conditions. Unlike those they find a column in any
// letter case, and read a cell as its source writes numbers and dates.
package transform

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/config/logstash"
	"datastash/internal/engine/pipeline"
)

// MaskKeyVariable names the environment variable with the key of Options.Mask.
const MaskKeyVariable = "DATASTASH_MASK_KEY"

// Options are the transforms, in the order in which they apply. Each text in a list of
// columns is one name, or several with commas between.
type Options struct {
	// Filter is a config with a filter section, and FilterName its file's name.
	Filter     string `json:"filter,omitempty"`
	FilterName string `json:"filter_name,omitempty"`
	// Variables has the values of the ${NAME} in Filter and Where, so that a worker reveals none of its own.
	Variables map[string]string `json:"variables,omitempty"`

	Trim      bool     `json:"trim,omitempty"`
	Lowercase []string `json:"lowercase,omitempty"`
	ASCII     []string `json:"ascii,omitempty"`
	Where     string   `json:"where,omitempty"`
	Dedupe    []string `json:"dedupe,omitempty"`
	Mask      []string `json:"mask,omitempty"`
	// MaskKeyID tells the key of Mask from others, and does not reveal it.
	MaskKeyID string `json:"mask_key_id,omitempty"`
	// Set has NAME=TEMPLATE.
	Set    []string `json:"set,omitempty"`
	Select []string `json:"select,omitempty"`
}

// HasFlags reports whether there is a transform besides Filter.
func (o *Options) HasFlags() bool {
	return o.Trim || o.Where != "" || len(o.Lowercase)+len(o.ASCII)+len(o.Dedupe)+len(o.Mask)+len(o.Set)+len(o.Select) > 0
}

// IsEmpty reports whether rows stay as they are.
func (o *Options) IsEmpty() bool { return o.Filter == "" && !o.HasFlags() }

// WithoutFlags returns the options with only Filter.
func (o *Options) WithoutFlags() Options {
	return Options{Filter: o.Filter, FilterName: o.FilterName, Variables: o.Variables}
}

// IsMasked reports whether Mask names the column with key.
func (o *Options) IsMasked(key string) bool {
	return slices.ContainsFunc(listNames(o.Mask), func(name string) bool { return NormalizeName(name) == NormalizeName(key) })
}

// listNames returns each of lists, followed by its parts between commas.
func listNames(lists []string) (names []string) {
	for _, list := range lists {
		names = append(append(names, list), strings.Split(list, ",")...)
	}
	return names
}

// Identify returns a digest of what the transforms do, which is empty if there are none.
func (o Options) Identify() string {
	if o.IsEmpty() {
		return ""
	}
	o.FilterName = ""
	data, _ := json.Marshal(o) // its fields cannot fail
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}

// Prepare checks the flags, and sets MaskKeyID and Variables from the environment.
func (o *Options) Prepare() (err error) {
	for _, assignment := range o.Set {
		if name, _, hasValue := strings.Cut(assignment, "="); !hasValue || strings.TrimSpace(name) == "" {
			return errors.New("write --set as NAME=TEMPLATE, for example --set 'label=%{id}-%{name}'")
		}
	}
	o.Variables = map[string]string{}
	logstash.Expand(o.Filter+o.Where, func(name string) (string, bool) {
		value, isSet := os.LookupEnv(name)
		if isSet {
			o.Variables[name] = value
		}
		return value, isSet
	})
	if _, err = o.parseWhere(); err == nil && len(o.Mask) > 0 {
		_, o.MaskKeyID, err = readMaskKey()
	}
	return err
}

// GetSyntax returns the settings with which Filter is parsed.
func (o *Options) GetSyntax() logstash.Settings {
	return logstash.Settings{Env: func(name string) (string, bool) {
		value, isSet := o.Variables[name]
		return value, isSet
	}}
}

// GetFilterFile returns Filter as a file.
func (o *Options) GetFilterFile() *diag.File { return &diag.File{Name: o.FilterName, Text: o.Filter} }

func readMaskKey() (key []byte, id string, err error) {
	key = []byte(os.Getenv(MaskKeyVariable))
	if len(key) == 0 {
		return nil, "", &diag.Problem{
			Message: "--mask needs a secret key in " + MaskKeyVariable + ", since a hash without one can be reversed by trying likely values",
			Hint:    "make one with `export " + MaskKeyVariable + "=$(openssl rand -hex 32)`, and keep it: another key gives other hashes",
		}
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte("the id of a datastash mask key"))
	return key, fmt.Sprintf("%.4x", mac.Sum(nil)), nil
}

// getMaskKey returns this process's key, if it is the one that the options were prepared with.
func (o *Options) getMaskKey() ([]byte, error) {
	key, id, err := readMaskKey()
	if err == nil && id != o.MaskKeyID {
		err = errors.New(MaskKeyVariable + " is not the same here as where the import was started")
	}
	return key, err
}

// parseWhere returns nil if there is no condition.
func (o *Options) parseWhere() (*logstash.Expr, error) {
	if o.Where == "" {
		return nil, nil
	}
	condition, err := logstash.ParseCondition(o.GetSyntax(), &diag.File{Name: "--where", Text: o.Where})
	if err == nil {
		_, err = pipeline.CompileCondition(condition, nil)
	}
	return condition, err
}
