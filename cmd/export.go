package cmd

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/export"
	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/progress"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

func (a *app) exportCommand() *cobra.Command {
	var options export.Options
	command := &cobra.Command{
		Use:   "export --topic TOPIC [flags]",
		Short: "Write the rows of a topic as one table, by user and in time order",
		Example: `  radar-output-restructure export -o out --topic questionnaire_mood --explode value.answers --file mood.parquet
  radar-output-restructure export -o out --topic android_phone_acceleration --user user-1 --where 'value.x > 0.1'
  radar-output-restructure export -o out --user user-1 --file mine.xlsx`,
	}
	set := command.Flags()
	set.StringSliceVar(&options.Fields, "fields", nil, "only these `columns`, in this order")
	set.Var((*repeated)(&options.Explode), "explode", "give a row for each item of this `list`; repeat it for more")
	var conditions repeated
	set.Var(&conditions, "where", "only the rows for which this `expression` is true; repeat it, and all must be")
	set.StringVar(&options.As, "as", "", "`form` of the result: csv, json, parquet or xlsx (default: as the name of --file says, or csv)")
	set.BoolVar(&options.ForSpreadsheet, "for-spreadsheet", false, "start CSV with the byte-order mark that Excel needs, and always escape formulas")
	zone := set.String("timezone", "UTC", "the `zone` of the column time, and of --from, --to and --day")
	a.addListFlags(command, underPseudonyms)
	return a.readingTree(command, &options.Selection, func(tree.Tree) (_ treeReader, err error) {
		options.File, options.Where = set.Lookup("file").Value.String(), allOf(conditions)
		options.KeepFormulas = a.settings.Format.Properties["escapeFormulas"] == "false" && !options.ForSpreadsheet
		options.Zone, err = time.LoadLocation(*zone)
		if err != nil {
			return nil, tree.Usagef("--timezone %q is not the name of a zone, such as Europe/Amsterdam or UTC", *zone)
		}
		options.Pseudonyms, err = a.selectUnderPseudonyms(&options.Selection)
		if err != nil {
			return nil, err
		}
		job, err := export.New(options)
		if err == nil && !job.IsText() && options.File == "" && progress.OnTerminal(a.stdout) != nil {
			return nil, tree.Usagef("--as %s is not for a terminal: give --file", job.As)
		}
		return job, err
	})
}

// allOf ends each condition's line, and so any comment in it.
func allOf(conditions []string) string {
	if len(conditions) < 2 {
		return strings.Join(conditions, "")
	}
	return "(" + strings.Join(conditions, "\n) && (") + "\n)"
}
