package cmd

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/progress"
	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/settings"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

func (a *app) backfillCommand() *cobra.Command {
	var window tree.Selection
	var options restructure.BackfillOptions
	command := &cobra.Command{
		Use:   "backfill [flags] [INPUT...]",
		Short: "Replay the records of a time window, adding only what is missing",
		Long: `Replays records from all source files, converted or not, and adds the rows that the tree lacks
under all settings that have written it. Another format or layout goes to another tree, with -o.
It is safe beside a running service.`,
		Example: "  radar-output-restructure backfill --from 2024-03-04 --to 2024-03-06 --format json -o as-json examples/topics",
		RunE: a.withSettings(func(ctx context.Context) error {
			var err error
			options.From, options.To, err = bounds(window)
			if err != nil {
				return err
			}
			if options.Rate < 0 {
				return usageError{errors.New("--rate is negative")}
			}
			job, err := a.newJob()
			if err != nil {
				return err
			}
			if a.settings.NamesOtherTree {
				options.Beside, err = a.openOwnTarget()
				if err != nil {
					return err
				}
			}
			a.logPlaces()
			return a.watch(ctx, progress.Backfill, func(ctx context.Context) error { return job.Backfill(ctx, options) })
		}),
	}
	a.addRunFlags(command.Flags(), pollingFlags)
	addWindowFlags(command, &window)
	command.Flags().StringSliceVar(&options.Topics, "topic", nil, "replay only these `topics`")
	command.Flags().Int64Var(&options.Rate, "rate", 0, "replay at most this many `records` a second (default no limit)")
	return command
}

// openOwnTarget opens what the settings name without -o.
func (a *app) openOwnTarget() (_ target.Target, err error) {
	defer func(other *settings.Settings) { a.settings = other }(a.settings)
	a.settings, err = settings.Load(a.input.WithOutput())
	if err != nil {
		return nil, err
	}
	return a.openTarget()
}

// bounds gives the zero time for a flag that was not given.
func bounds(window tree.Selection) (from, to time.Time, _ error) {
	span, err := window.Span()
	if window.From != "" {
		from = span.From
	}
	if window.To != "" {
		to = span.Until
	}
	return from, to, err
}

func addWindowFlags(command *cobra.Command, selection *tree.Selection) {
	command.Flags().StringVar(&selection.From, "from", "", "from this date or ISO `time`, in UTC unless it says otherwise")
	command.Flags().StringVar(&selection.To, "to", "", "up to, and without, this date or `time`")
}
