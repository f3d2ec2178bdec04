package filter

import (
	"os"

	"datastash/event"
	"datastash/plugin"
)

type environmentOptions struct {
	Variables plugin.Hash[string, string] `opt:"add_metadata_from_env" doc:"For each field of @metadata, the environment variable that it gets. An unset variable gives null."`
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:     "environment",
		Summary:  "Copies environment variables to @metadata.",
		Example:  `environment { add_metadata_from_env => { "region" => "REGION" } }`,
		Refused:  map[string]string{"add_field_from_env": `use add_metadata_from_env, or mutate { add_field => { "name" => "${NAME}" } }`},
		UsesHost: true,
	}, newEnvironment)
}

func newEnvironment(_ *plugin.Env, o environmentOptions) (plugin.Filter, error) {
	var fields []event.Field
	var traits plugin.FilterTraits
	for _, pair := range o.Variables {
		field := event.Field{Key: event.KeyOf(pair.Key)}
		if text, isSet := os.LookupEnv(pair.Value); isSet {
			field.Value = event.String(text)
		}
		fields = append(fields, field)
		traits.Handles = append(traits.Handles, event.PathOf("@metadata", pair.Key))
	}
	return plugin.WithTraits(plugin.FilterFunc(func(e *event.Event) {
		for _, field := range fields {
			e.Metadata().Put(field.Key, field.Value)
		}
	}), traits), nil
}
