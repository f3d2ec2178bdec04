// Package input holds the built-in inputs: const, file, http and postgres.
package input

import (
	"context"
	"fmt"

	"datastash/event"
	"datastash/internal/transform/pycompat"
	"datastash/plugin"
	"datastash/plugin/role"
)

type constOptions struct {
	Data []event.Value `opt:"data,required" doc:"The payloads. One that is written as a mapping or a list becomes JSON."`
}

func init() {
	role.RegisterInput(plugin.Doc{Name: "const", Summary: "Gives payloads that are written in the config."},
		func(env *plugin.Env, o constOptions) (role.Input, error) {
			var payloads constInput
			for i, data := range o.Data {
				payloads = append(payloads, role.Payload{Data: pycompat.Str(data), Source: fmt.Sprintf("inputs.%s.data[%d]", env.ID, i)})
			}
			return payloads, nil
		})
}

type constInput []role.Payload

func (in constInput) Read(_ context.Context, _ role.Params, emit func(role.Payload) error) error {
	for _, p := range in {
		if err := emit(p); err != nil {
			return err
		}
	}
	return nil
}
