# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_pgstrata_global_optspecs
    string join \n D/pgdata= server= via= d/dbname= T/tablespace-mapping= unfinished= j/jobs= max-rate= json color= h/help V/version
end

function __fish_pgstrata_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_pgstrata_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_pgstrata_using_subcommand
    set -l cmd (__fish_pgstrata_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c pgstrata -n "__fish_pgstrata_needs_command" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_needs_command" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_needs_command" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_needs_command" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_needs_command" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_needs_command" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_needs_command" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_needs_command" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_needs_command" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_needs_command" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -s V -l version -d 'Print version'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "info" -d 'What this cluster is: version, state, checksums, last checkpoint, databases, tablespaces'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "ls" -d 'Which relations there are, in which files, how large; and which files belong to none'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "bloat" -d 'Where the space is, why, and what would give it back'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "check" -d 'Whether anything is damaged: files, pages, rows, indexes, and each against the others'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "page" -d 'What is on these pages: header, checksum, line pointers, tuples and their states'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "rows" -d 'Give me the data: live rows, deleted ones, or those of an older snapshot'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "history" -d 'What happened to this row: its versions, who wrote them and when'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "undo" -d 'What is in zheap\'s undo'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "wal" -d 'What is in the WAL, and who wrote it'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "browse" -d 'Look through it all in the terminal, from the whole cluster down to one byte'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "live" -d 'What a workload does to storage, on a running server'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "completions" -d 'Completions for a shell'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "man" -d 'Writes a man page for each command'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "schemas" -d 'Writes a JSON Schema for each type of record that --json prints'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l sort -d 'The order of the list' -r -f -a "name\t''
size\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l files -d 'List each fork and segment'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l system -d 'List the system catalogs and empty TOAST tables too, as JSON always does'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l html -d 'Also save the report as one page, which holds no row data. It replaces FILE' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l fail-over -d 'Exit with 1 if a relation wastes more than all of these, such as 40%,1GB' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l sort -d 'What ranks the tables' -r -f -a "wasted\t'Dead and free bytes, less what fillfactor keeps free'
percent\t'The wasted share of the size'
size\t''
dead\t''
free\t''
name\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -s n -l limit -d 'Only the first N tables, and in text N parts of each; 0 is no limit [default: 20; 100 in HTML; all in JSON and metrics]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l min-size -d 'Skip tables that are smaller than this with all that they bring, such as 100MB' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l memory -d 'The most memory for what grows with a relation; the rest goes to a file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l quick -d 'Leave out predictions, causes, and the figures that need an index\'s entries to be read'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l no-indexes -d 'Leave indexes out'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l map -d 'Draw each file as a heat map'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l prometheus -d 'Print metrics in Prometheus\'s text format instead'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l detail -d 'Show every byte and the fragmentation of each table, as for a table that is named'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l system -d 'Show all the system catalogs, and not only the bloated ones, as JSON always does'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l memory -d 'The most memory for what grows with a relation; the rest goes to a file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l checksums-only -d 'Only the files, and each page\'s header and checksum'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l partial -d 'The copy was pruned on purpose: list missing files as not checked, instead of as errors'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -s b -l block -d 'One block, or FIRST-LAST, counted from the start of the relation [default: all]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l fork -d 'Which of the relation\'s forks [default: main, or that of the file named]' -r -f -a "main\t'The data'
fsm\t'The free space map'
vm\t'The visibility map'
init\t'What an unlogged relation is reset to after a crash'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l columns -d 'The columns of a file that no catalog describes, such as \'id int, name text\'' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l toast -d 'The file of its TOAST table' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l encoding -d 'The encoding of its text [default: the database\'s]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l hex -d 'Show every byte, each range with the name of its field'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l format -d 'How to write the rows, unless --json is given' -r -f -a "text\t'COPY\'s text format'
csv\t'CSV with a header'
sql\t'CREATE TABLE and the data, for psql'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -s o -l output -d 'Write a file for each table into this folder' -r -f -a "(__fish_complete_directories)"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l select -d 'Only these columns, in this order' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l on-damage -d 'What to do with a value that cannot be read' -r -f -a "mark\t'Write <damaged> in its place. In SQL, the row becomes a comment'
null\t'Write NULL in its place'
skip\t'Leave the row out'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l snapshot -d 'Those that this snapshot sees, as pg_current_snapshot() prints it' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -s x -l xid -d 'With --deleted, only those that this transaction deleted' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l wal -d 'For --from-wal, --xid and --snapshot: an archive folder or a segment [default: the cluster\'s pg_wal]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l timeline -d 'The timeline to follow in it [default: the cluster\'s]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -s b -l block -d 'Only this block, or FIRST-LAST' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -s n -l limit -d 'Stop after N rows of a table; 0 is no limit' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l columns -d 'The columns of a file that no catalog describes, such as \'id int, name text\'' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l toast -d 'The file of its TOAST table' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l encoding -d 'The encoding of its text [default: the database\'s]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l ctid -d 'Put each row\'s ctid first'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l deleted -d 'The last version of each deleted row'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l all -d 'Every version, with its state, xmin and xmax first'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l carve -d 'Also search free space, and pages whose header is ruined'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l from-wal -d 'Also rebuild deleted rows, and lost TOAST values, from the WAL'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l wal -d 'Where to look for commit times [default: the cluster\'s pg_wal]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l columns -d 'The columns of a file that no catalog describes, such as \'id int, name text\'' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l toast -d 'The file of its TOAST table' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l encoding -d 'The encoding of its text [default: the database\'s]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -f -a "logs" -d 'Each log, with its discard, insert and end pointers'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -f -a "dump" -d 'The records, by log and in the order written'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -f -a "stats" -d 'The bytes by table, type and transaction, and the oldest transaction whose undo is kept'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l log -d 'Only this log' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -s x -l xid -d 'Only the records of these transactions' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -s R -l relation -d 'Only those of this table, with its partitions and TOAST table' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -s b -l block -d 'Only those of this block, or of FIRST-LAST' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l pointer -d 'Only the record at this undo pointer, in hex' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -s n -l limit -d 'Stop after N records; 0 is no limit' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l hex -d 'Show every byte, each range with the name of its field'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from help" -f -a "logs" -d 'Each log, with its discard, insert and end pointers'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from help" -f -a "dump" -d 'The records, by log and in the order written'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from help" -f -a "stats" -d 'The bytes by table, type and transaction, and the oldest transaction whose undo is kept'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -f -a "dump" -d 'Each record, with its relations by name and its fields'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -f -a "stats" -d 'The bytes by table, relation, type or transaction, and over time'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -f -a "images" -d 'Saves full-page images as files that `pgstrata page` opens'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s n -l limit -d 'Stop after N records; 0 is no limit' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l timeline -d 'Follow the history of this timeline [default: the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s s -l start -d 'Those that start at or after this LSN' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s e -l end -d 'Those that end at or before this LSN' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l since -d 'Those after the last commit before this time (UTC unless it has an offset)' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l until -d 'Those up to the last commit at or before this time' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s x -l xid -d 'Those of these transactions' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s r -l rmgr -d 'Those of these resource managers or types, such as Btree or Heap/DELETE' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s R -l relation -d 'Those of this relation, even a dropped one: a name, an OID, or TABLESPACE/DATABASE/FILE' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s b -l block -d 'Those of this block, or of FIRST-LAST' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l fork -d 'Those of this fork' -r -f -a "main\t'The data'
fsm\t'The free space map'
vm\t'The visibility map'
init\t'What an unlogged relation is reset to after a crash'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l hex -d 'Show every byte, each range with the name of its field'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s f -l follow -d 'Wait for more at the end of the WAL'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l recycled -d 'Also read the old WAL that is left in recycled segments'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l quick -d 'Do not search the WAL for the names of files that the catalogs do not know'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l fullpage -d 'Those with a full-page image'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l by -d 'What to group by' -r -f -a "rmgr\t'Resource manager'
record\t'Type of record'
relation\t'Each table, TOAST table and index by itself'
table\t'A table with its indexes and TOAST, and the bytes for each row changed'
xid\t'Transaction'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s n -l limit -d 'Only the N largest groups; 0 is no limit [default: 20 in text, all in JSON]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l timeline -d 'Follow the history of this timeline [default: the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s s -l start -d 'Those that start at or after this LSN' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s e -l end -d 'Those that end at or before this LSN' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l since -d 'Those after the last commit before this time (UTC unless it has an offset)' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l until -d 'Those up to the last commit at or before this time' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s x -l xid -d 'Those of these transactions' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s r -l rmgr -d 'Those of these resource managers or types, such as Btree or Heap/DELETE' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s R -l relation -d 'Those of this relation, even a dropped one: a name, an OID, or TABLESPACE/DATABASE/FILE' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s b -l block -d 'Those of this block, or of FIRST-LAST' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l fork -d 'Those of this fork' -r -f -a "main\t'The data'
fsm\t'The free space map'
vm\t'The visibility map'
init\t'What an unlogged relation is reset to after a crash'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l recycled -d 'Also read the old WAL that is left in recycled segments'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l quick -d 'Do not search the WAL for the names of files that the catalogs do not know'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l fullpage -d 'Those with a full-page image'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s o -l output -d 'The folder to save them in. It is made if need be' -r -f -a "(__fish_complete_directories)"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s n -l limit -d 'Stop after N images; 0 is no limit' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l timeline -d 'Follow the history of this timeline [default: the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s s -l start -d 'Those that start at or after this LSN' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s e -l end -d 'Those that end at or before this LSN' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l since -d 'Those after the last commit before this time (UTC unless it has an offset)' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l until -d 'Those up to the last commit at or before this time' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s x -l xid -d 'Those of these transactions' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s r -l rmgr -d 'Those of these resource managers or types, such as Btree or Heap/DELETE' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s R -l relation -d 'Those of this relation, even a dropped one: a name, an OID, or TABLESPACE/DATABASE/FILE' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s b -l block -d 'Those of this block, or of FIRST-LAST' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l fork -d 'Those of this fork' -r -f -a "main\t'The data'
fsm\t'The free space map'
vm\t'The visibility map'
init\t'What an unlogged relation is reset to after a crash'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l recycled -d 'Also read the old WAL that is left in recycled segments'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l quick -d 'Do not search the WAL for the names of files that the catalogs do not know'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l fullpage -d 'Those with a full-page image'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from help" -f -a "dump" -d 'Each record, with its relations by name and its fields'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from help" -f -a "stats" -d 'The bytes by table, relation, type or transaction, and over time'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from help" -f -a "images" -d 'Saves full-page images as files that `pgstrata page` opens'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -s b -l block -d 'The block to start at' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l columns -d 'The columns of a file that no catalog describes, such as \'id int, name text\'' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l toast -d 'The file of its TOAST table' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l encoding -d 'The encoding of its text [default: the database\'s]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l partial -d 'The copy was pruned on purpose: missing files are not findings'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -f -a "list" -d 'The scenarios'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -f -a "run" -d 'Runs a scenario, or your own scripts, in a throwaway cluster or in a new database of --server'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -f -a "watch" -d 'Size, dead and free space, undo, WAL, waits and the horizon\'s holder, over time. Changes nothing'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -s f -l file -d 'A script of your own, as for pgbench, and how often it is chosen. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l setup -d 'SQL that makes the tables for those scripts [default: pgbench\'s tables]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -s s -l scale -d 'The size of the data, in units of 100,000 rows [default: the scenario\'s; 10 with --file]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -s c -l clients -d 'Concurrent clients [default: the scenario\'s, as far as the server has room]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l duration -d 'The time under load on each engine, shared among the variants [default: 48s in all]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -s t -l transactions -d 'Instead, this many transactions from each client in each variant' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -s R -l rate -d 'Transactions a second, from all clients together [default: as many as they can]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l keys -d 'How a scenario picks its rows' -r -f -a "uniform\t''
zipfian\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l skew -d 'With --keys zipfian, their exponent' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l seed -d 'Makes the random choices those of an earlier run [default: a new one]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l interval -d 'The time between samples [default: 1s, or less in a short run]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l bindir -d 'The programs for the throwaway cluster [default: those on the PATH, or the newest installed]' -r -f -a "(__fish_complete_directories)"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l html -d 'Also save the report as one page, with charts. It replaces FILE' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l keep -d 'Leave the throwaway cluster, or the new database, to be browsed'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l interval -d 'The time between samples' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l duration -d 'End after this long [default: at q or Ctrl-C]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -s n -l limit -d 'Watch at most N tables; 0 is no limit [default: 3 of the largest, or 20 that are named]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from help" -f -a "list" -d 'The scenarios'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from help" -f -a "run" -d 'Runs a scenario, or your own scripts, in a throwaway cluster or in a new database of --server'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from help" -f -a "watch" -d 'Size, dead and free space, undo, WAL, waits and the horizon\'s holder, over time. Changes nothing'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -s D -l pgdata -d 'A data directory, a pg_basebackup folder, or a tar of either [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -l server -d 'Read through a running server: a URI, keywords or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -l via -d 'How to get at that server\'s pages [default: the first that is allowed]' -r -f -a "files\t'pg_read_binary_file: every database, WAL and undo, as of the last checkpoint'
pageinspect\t'get_raw_page: the pages of one database, as they are now'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -s d -l dbname -d 'Only this database' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -s T -l tablespace-mapping -d 'Where a tablespace is now: its OID or old location, and a folder or tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -l unfinished -d 'How to read transactions that have no outcome yet [default: by the cluster\'s state]' -r -f -a "running\t'Still open, as the server that wrote the files saw it'
aborted\t'Rolled back, as a server started on the files would see it'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -s j -l jobs -d 'Threads [default: all cores]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -l max-rate -d 'Read no more than this in a second, such as 50MB, to spare a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -l json -d 'JSON Lines on standard output'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check page rows history undo wal browse live completions man schemas help" -f -a "info" -d 'What this cluster is: version, state, checksums, last checkpoint, databases, tablespaces'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check page rows history undo wal browse live completions man schemas help" -f -a "ls" -d 'Which relations there are, in which files, how large; and which files belong to none'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check page rows history undo wal browse live completions man schemas help" -f -a "bloat" -d 'Where the space is, why, and what would give it back'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check page rows history undo wal browse live completions man schemas help" -f -a "check" -d 'Whether anything is damaged: files, pages, rows, indexes, and each against the others'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check page rows history undo wal browse live completions man schemas help" -f -a "page" -d 'What is on these pages: header, checksum, line pointers, tuples and their states'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check page rows history undo wal browse live completions man schemas help" -f -a "rows" -d 'Give me the data: live rows, deleted ones, or those of an older snapshot'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check page rows history undo wal browse live completions man schemas help" -f -a "history" -d 'What happened to this row: its versions, who wrote them and when'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check page rows history undo wal browse live completions man schemas help" -f -a "undo" -d 'What is in zheap\'s undo'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check page rows history undo wal browse live completions man schemas help" -f -a "wal" -d 'What is in the WAL, and who wrote it'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check page rows history undo wal browse live completions man schemas help" -f -a "browse" -d 'Look through it all in the terminal, from the whole cluster down to one byte'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check page rows history undo wal browse live completions man schemas help" -f -a "live" -d 'What a workload does to storage, on a running server'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check page rows history undo wal browse live completions man schemas help" -f -a "completions" -d 'Completions for a shell'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check page rows history undo wal browse live completions man schemas help" -f -a "man" -d 'Writes a man page for each command'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check page rows history undo wal browse live completions man schemas help" -f -a "schemas" -d 'Writes a JSON Schema for each type of record that --json prints'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check page rows history undo wal browse live completions man schemas help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and __fish_seen_subcommand_from undo" -f -a "logs" -d 'Each log, with its discard, insert and end pointers'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and __fish_seen_subcommand_from undo" -f -a "dump" -d 'The records, by log and in the order written'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and __fish_seen_subcommand_from undo" -f -a "stats" -d 'The bytes by table, type and transaction, and the oldest transaction whose undo is kept'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and __fish_seen_subcommand_from wal" -f -a "dump" -d 'Each record, with its relations by name and its fields'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and __fish_seen_subcommand_from wal" -f -a "stats" -d 'The bytes by table, relation, type or transaction, and over time'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and __fish_seen_subcommand_from wal" -f -a "images" -d 'Saves full-page images as files that `pgstrata page` opens'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and __fish_seen_subcommand_from live" -f -a "list" -d 'The scenarios'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and __fish_seen_subcommand_from live" -f -a "run" -d 'Runs a scenario, or your own scripts, in a throwaway cluster or in a new database of --server'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and __fish_seen_subcommand_from live" -f -a "watch" -d 'Size, dead and free space, undo, WAL, waits and the horizon\'s holder, over time. Changes nothing'
