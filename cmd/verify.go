package cmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/progress"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

func (a *app) verifyCommand() *cobra.Command {
	var window tree.Selection
	var scope restructure.Scope
	var repair bool
	command := &cobra.Command{
		Use:   "verify [flags] [INPUT...]",
		Short: "Check that every source row is in the output",
		Long: `Reads every source file that is old enough to convert, and looks for each of its rows in the output.
It names the files that are damaged or lack rows, and then exits with 3. A file that has only just arrived is left to the service.
Give it the settings and flags of the run.`,
		Example: `  radar-output-restructure verify -o out examples/topics
  radar-output-restructure verify --repair -F restructure.yml`,
		RunE: a.withSettings(func(ctx context.Context) error {
			var err error
			scope.From, scope.To, err = bounds(window)
			if err != nil {
				return err
			}
			job, err := a.newJob()
			if err != nil {
				return err
			}
			if !repair {
				a.warnOfMissingTree()
			}
			var faults []restructure.Finding
			err = a.watch(ctx, progress.Verify, func(ctx context.Context) (err error) {
				faults, err = job.Verify(ctx, repair, scope)
				return err
			})
			for _, fault := range faults {
				fmt.Fprintf(a.stdout, "%s: %s\n", progress.Printable(fault.File.Path), progress.Printable(describeFault(fault)))
			}
			switch {
			case exitCode(err) == exitFailed, exitCode(err) == exitUsage:
				return err
			case len(faults) > 0:
				return fmt.Errorf("%w, in %d of the source files: %s", errDamaged, len(faults), advise(faults, repair && !a.flags.dryRun))
			case errors.Is(err, tree.ErrDamaged), a.tally.Unread() > 0:
				return err
			case a.tally.Read() > 0:
				a.log.Info("every row of the files that were read is in the output")
			}
			return nil
		}),
	}
	a.addRunFlags(command.Flags(), pollingFlags)
	addWindowFlags(command, &window)
	command.Flags().StringSliceVar(&scope.Topics, "topic", nil, "check only these `topics`")
	command.Flags().BoolVar(&repair, "repair", false, "add the missing rows, and rebuild corrupt outputs")
	return command
}

func advise(faults []restructure.Finding, repaired bool) string {
	switch {
	case !slices.ContainsFunc(faults, func(fault restructure.Finding) bool { return fault.Incomplete }):
		return "all that can be read of them is in the output; put whole copies in their place, if there are any"
	case repaired:
		return "rows are missing even after the repair; does another program change the output?"
	}
	return "if these are the settings and flags of the run, --repair adds the missing rows"
}

func describeFault(fault restructure.Finding) string {
	var parts []string
	if fault.Damage != "" {
		parts = append(parts, "damaged: "+fault.Damage)
	}
	if fault.Missing > 0 {
		parts = append(parts, fmt.Sprintf("%d of %d rows are missing", fault.Missing, fault.Records))
	} else if fault.Incomplete {
		parts = append(parts, "a row that it shares with another file is missing")
	}
	if fault.Waiting {
		parts = append(parts, "waiting for the next run")
	}
	if fault.Unproven != "" {
		parts = append(parts, "out of reach: "+fault.Unproven)
	}
	if len(fault.Corrupt) > 0 {
		parts = append(parts, "corrupt output: "+strings.Join(fault.Corrupt, ", "))
	}
	return strings.Join(parts, "; ")
}
