package cmd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

func (a *app) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check [flags] [INPUT...]",
		Short: "Validate and print the settings, and reach the source, the target and Redis",
		Long: `Validates the settings, prints those in force with secrets masked, and reads from the source,
the target and Redis. It writes nothing, so it does not show that writing is allowed.`,
		Example: "  radar-output-restructure check -F restructure.yml",
		RunE: a.withSettings(func(ctx context.Context) error {
			options, err := a.jobOptions()
			if err != nil {
				return err
			}
			if err := a.settings.Print(a.stdout); err != nil {
				return err
			}
			if err := errors.Join(reachSource(ctx, options), reachTarget(ctx, options), reachRedis(ctx, options)); err != nil {
				return err
			}
			a.log.Info("the settings are valid, and all that they name was reached")
			return nil
		}),
	}
}

func reachSource(ctx context.Context, options restructure.Options) error {
	for _, input := range options.Inputs {
		if err := reachInput(ctx, options.Source, input); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the input %s does not exist", input)
		} else if err != nil {
			return fmt.Errorf("cannot reach the source: %w", err)
		}
	}
	return nil
}

func reachInput(ctx context.Context, from source.Source, input string) error {
	path, err := from.Resolve(input)
	if err == nil {
		for _, err = range from.List(ctx, path) {
			break
		}
	}
	return err
}

func reachTarget(ctx context.Context, options restructure.Options) error {
	if _, err := options.Target.ListState(ctx, ".check"); err != nil {
		return fmt.Errorf("cannot reach the target: %w", err)
	}
	return nil
}

func reachRedis(ctx context.Context, options restructure.Options) (err error) {
	if options.Registry != nil {
		_, err = options.Registry.Owner(ctx, ".check")
	}
	return err
}
