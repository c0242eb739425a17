# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_pgstrata_global_optspecs
    string join \n D/pgdata= backup= stanza= server= via= d/dbname= T/tablespace-mapping= unfinished= no-replay at= wal= timeline= memory= j/jobs= max-rate= json color= h/help V/version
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

complete -c pgstrata -n "__fish_pgstrata_needs_command" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_needs_command" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_needs_command" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_needs_command" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_needs_command" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_needs_command" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_needs_command" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_needs_command" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_needs_command" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_needs_command" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_needs_command" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_needs_command" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_needs_command" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_needs_command" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_needs_command" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_needs_command" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -s V -l version -d 'Print version'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "info" -d 'Show the cluster\'s version, state, checksums, last checkpoint, use of the disk, databases and tablespaces'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "ls" -d 'List relations with their files and sizes, and files that belong to no relation'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "bloat" -d 'Show where the disk went, how much of it is wasted, and what to do about it'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "check" -d 'Check files, pages, rows and indexes for damage, and check that they agree with each other'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "repair" -d 'Write a copy of a damaged cluster that a server can start, and name what was lost'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "diff" -d 'Compare two clusters: their relations, sizes and blocks, or their rows'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "page" -d 'Show what is on a relation\'s pages: header, checksum, line pointers, and tuples with their states'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "rows" -d 'Export a table\'s rows: live rows, deleted rows, or the rows that an older snapshot sees'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "history" -d 'Show the versions of one row, and which transaction wrote each version and when'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "changes" -d 'Show the rows that each committed transaction changed, or write a script that undoes the changes'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "undo" -d 'Show what is in zheap\'s undo logs'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "wal" -d 'Show what is in the WAL, and which tables and transactions wrote it'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "browse" -d 'Browse the cluster in the terminal, from its databases down to single bytes'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "live" -d 'Measure what a workload does to storage on a running server'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "completions" -d 'Print a completion script for a shell'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "man" -d 'Write a man page for each command into a folder'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "schemas" -d 'Write a JSON Schema for each type of record that --json prints'
complete -c pgstrata -n "__fish_pgstrata_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand info" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l sort -d 'What to sort the list by' -r -f -a "name\t''
size\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l files -d 'Also list the file of each fork and segment'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l system -d 'Also list system catalogs and empty TOAST tables. JSON always includes them'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand ls" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l html -d 'Also save the report as one HTML page, which contains no row data. Overwrites FILE' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l baseline -d 'Also show what has grown since FILE, the output of an earlier `bloat --json`' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l free-space -d 'The free space on the server\'s disk, such as 2GB. It decides the order of the actions [default: that of the data directory\'s file system]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l fail-over -d 'Exit with 1 if a relation\'s wasted space exceeds every one of these limits, such as 40%,1GB' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l sort -d 'What to sort the tables by' -r -f -a "wasted\t'Dead and free bytes, not counting the space that fillfactor reserves'
percent\t'Wasted bytes as a percentage of the size'
size\t''
dead\t''
free\t''
name\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -s n -l limit -d 'Show only the first N tables. In text output, N also limits the partitions and indexes of each table. 0 is no limit [default: 20 in text, 100 in HTML, all in JSON and metrics]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l min-size -d 'Skip tables smaller than this, such as 100MB. A table\'s size includes its partitions, TOAST table and indexes' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l quick -d 'Run faster by leaving out predicted sizes, causes, actions, and the figures about an index\'s entries'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l no-indexes -d 'Do not measure indexes'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l map -d 'Draw a heat map of the dead and free space in each relation'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l prometheus -d 'Print metrics in Prometheus\'s text format instead of the report'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l detail -d 'Show the full breakdown of space and fragmentation for every table, not only for tables that you name'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l system -d 'Show all system catalogs, not only the bloated ones. JSON always includes them all'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand bloat" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l checksums-only -d 'Check only the files, and each page\'s header and checksum'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l indexes-only -d 'Check only the indexes\' own structure and key order, without reading their tables'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l partial -d 'Files were left out of this copy on purpose. List them as not checked, instead of as errors'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand check" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -s o -l output -d 'The new data directory. It must be empty or absent, and outside the damaged cluster' -r -f -a "(__fish_complete_directories)"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -l from -d 'A backup or a standby to take lost pages from. For lost shared catalogs, a new cluster will do. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -l dry-run -d 'Print what would be done and lost, and write nothing'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -l no-sync -d 'Do not wait until the copy is safely on disk'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand repair" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -l other-dbname -d 'The database in OTHER, if its name is not that of -d' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -l other-backup -d 'The backup to read, if OTHER is a repository' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -l rows -d 'Compare the rows of tables. This also works between unrelated clusters, and between major versions'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand diff" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -s b -l block -d 'Show only this block, or the blocks FIRST-LAST. Blocks count from the start of the relation, not of the file [default: all]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l fork -d 'The fork to read [default: main, or the fork of the file that you name]' -r -f -a "main\t'The table\'s rows or the index\'s entries'
fsm\t'The free space map'
vm\t'The visibility map'
init\t'The empty copy that an unlogged relation is reset to after a crash'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l columns -d 'The table\'s columns in order, for a file that no catalog describes, such as \'id int, name text\'' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l toast -d 'The file of the table\'s TOAST table' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l encoding -d 'The encoding of the table\'s text [default: the database\'s encoding]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l hex -d 'Show every byte, each range with the name of its field'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l replayed -d 'Show the pages as WAL replay rebuilds them, instead of the bytes on disk'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand page" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l format -d 'The output format. --json overrides it' -r -f -a "text\t'COPY\'s text format'
csv\t'CSV with a header'
sql\t'A script for psql, with CREATE TABLE and the data'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -s o -l output -d 'Write each table to a file of its own in this folder. With --format sql, also write a script that restores each database' -r -f -a "(__fish_complete_directories)"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l select -d 'Export only these columns, in this order' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l on-damage -d 'What to do with a value that cannot be read' -r -f -a "mark\t'Write <damaged> instead of the value. With --format sql, the row becomes a comment'
null\t'Write NULL instead of the value'
skip\t'Leave the row out'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l snapshot -d 'Export the rows that this snapshot sees. Write it as pg_current_snapshot() prints it' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -s x -l xid -d 'With --deleted, export only the rows that this transaction deleted' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -s b -l block -d 'Read only this block, or the blocks FIRST-LAST' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -s n -l limit -d 'Stop after N rows of each table; 0 is no limit' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l columns -d 'The table\'s columns in order, for a file that no catalog describes, such as \'id int, name text\'' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l toast -d 'The file of the table\'s TOAST table' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l encoding -d 'The encoding of the table\'s text [default: the database\'s encoding]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l data-only -d 'With --format sql, load the rows into tables that exist already, and create nothing'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l ctid -d 'Add each row\'s ctid as the first column'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l deleted -d 'Export the last version of each deleted row'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l all -d 'Export every version of every row, with state, xmin and xmax as the first columns'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l carve -d 'Also search for tuples in free space, and on pages whose header is damaged'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l from-wal -d 'Also rebuild deleted rows and missing TOAST values from the WAL'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand rows" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l columns -d 'The table\'s columns in order, for a file that no catalog describes, such as \'id int, name text\'' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l toast -d 'The file of the table\'s TOAST table' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l encoding -d 'The encoding of the table\'s text [default: the database\'s encoding]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand history" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -l format -d 'The output format. --json overrides it' -r -f -a "text\t'A line for each change'
sql\t'A script for psql that repeats the changes'
undo-sql\t'A script for psql that reverses the changes, newest first'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -s x -l xid -d 'Only these transactions' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -s s -l start -d 'Only transactions that committed at or after this LSN' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -s e -l end -d 'Only transactions that committed before this LSN' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -l since -d 'Only transactions that committed at or after this time (UTC unless it has an offset)' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -l until -d 'Only transactions that committed at or before this time' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -l summary -d 'Print one line for each transaction, with its time, its counts and its tables'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand changes" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -f -a "logs" -d 'List each undo log, with its discard, insert and end pointers'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -f -a "dump" -d 'Print the undo records, log by log, in the order that they were written'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -f -a "stats" -d 'Sum up the undo by table, record type and transaction, and show the oldest transaction that still has undo'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and not __fish_seen_subcommand_from logs dump stats help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from logs" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l log -d 'Only records in the undo log with this number' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -s x -l xid -d 'Only records of these transactions' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -s R -l relation -d 'Only records of this table, its partitions and its TOAST table' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -s b -l block -d 'Only records of this block, or of the blocks FIRST-LAST' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l pointer -d 'Only the record at this undo pointer, given in hex' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -s n -l limit -d 'Stop after N records; 0 is no limit' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l hex -d 'Show every byte, each range with the name of its field'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from dump" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from stats" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from help" -f -a "logs" -d 'List each undo log, with its discard, insert and end pointers'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from help" -f -a "dump" -d 'Print the undo records, log by log, in the order that they were written'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from help" -f -a "stats" -d 'Sum up the undo by table, record type and transaction, and show the oldest transaction that still has undo'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand undo; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -f -a "dump" -d 'Print each record with its fields and the names of its relations'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -f -a "stats" -d 'Sum up the WAL by table, relation, record type or transaction, and over time'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -f -a "images" -d 'Save full-page images as files that `pgstrata page` can open'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and not __fish_seen_subcommand_from dump stats images help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s n -l limit -d 'Stop after N records; 0 is no limit' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s s -l start -d 'Only records that start at or after this LSN' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s e -l end -d 'Only records that end at or before this LSN' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l since -d 'Only records after the last commit before this time (UTC unless it has an offset)' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l until -d 'Only records up to the last commit at or before this time' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s x -l xid -d 'Only records of these transactions' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s r -l rmgr -d 'Only records of these resource managers or types, such as Btree or Heap/DELETE' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s R -l relation -d 'Only records of this relation, even a dropped one: a name, an OID, or TABLESPACE/DATABASE/FILE' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s b -l block -d 'Only records of this block, or of the blocks FIRST-LAST' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l fork -d 'Only records of this fork' -r -f -a "main\t'The table\'s rows or the index\'s entries'
fsm\t'The free space map'
vm\t'The visibility map'
init\t'The empty copy that an unlogged relation is reset to after a crash'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l hex -d 'Show every byte, each range with the name of its field'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s f -l follow -d 'At the end of the WAL, wait for new records'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l recycled -d 'Also read the old WAL that is left in recycled segments'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l quick -d 'Do not search the WAL for the names of files that the catalogs do not know'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l fullpage -d 'Only records with a full-page image'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from dump" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l by -d 'What to group by' -r -f -a "rmgr\t'Resource manager'
record\t'Type of record'
relation\t'Relation: each table, TOAST table and index separately'
table\t'Table, including its indexes and TOAST table. Also shows the bytes per changed row'
xid\t'Transaction'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s n -l limit -d 'Only the N largest groups; 0 is no limit [default: 20 in text, all in JSON]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s s -l start -d 'Only records that start at or after this LSN' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s e -l end -d 'Only records that end at or before this LSN' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l since -d 'Only records after the last commit before this time (UTC unless it has an offset)' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l until -d 'Only records up to the last commit at or before this time' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s x -l xid -d 'Only records of these transactions' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s r -l rmgr -d 'Only records of these resource managers or types, such as Btree or Heap/DELETE' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s R -l relation -d 'Only records of this relation, even a dropped one: a name, an OID, or TABLESPACE/DATABASE/FILE' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s b -l block -d 'Only records of this block, or of the blocks FIRST-LAST' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l fork -d 'Only records of this fork' -r -f -a "main\t'The table\'s rows or the index\'s entries'
fsm\t'The free space map'
vm\t'The visibility map'
init\t'The empty copy that an unlogged relation is reset to after a crash'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l recycled -d 'Also read the old WAL that is left in recycled segments'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l quick -d 'Do not search the WAL for the names of files that the catalogs do not know'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l fullpage -d 'Only records with a full-page image'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from stats" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s o -l output -d 'The folder to save the images in. It is created if it does not exist' -r -f -a "(__fish_complete_directories)"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s n -l limit -d 'Stop after N images; 0 is no limit' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s s -l start -d 'Only records that start at or after this LSN' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s e -l end -d 'Only records that end at or before this LSN' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l since -d 'Only records after the last commit before this time (UTC unless it has an offset)' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l until -d 'Only records up to the last commit at or before this time' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s x -l xid -d 'Only records of these transactions' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s r -l rmgr -d 'Only records of these resource managers or types, such as Btree or Heap/DELETE' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s R -l relation -d 'Only records of this relation, even a dropped one: a name, an OID, or TABLESPACE/DATABASE/FILE' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s b -l block -d 'Only records of this block, or of the blocks FIRST-LAST' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l fork -d 'Only records of this fork' -r -f -a "main\t'The table\'s rows or the index\'s entries'
fsm\t'The free space map'
vm\t'The visibility map'
init\t'The empty copy that an unlogged relation is reset to after a crash'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l recycled -d 'Also read the old WAL that is left in recycled segments'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l quick -d 'Do not search the WAL for the names of files that the catalogs do not know'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l fullpage -d 'Only records with a full-page image'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from images" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from help" -f -a "dump" -d 'Print each record with its fields and the names of its relations'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from help" -f -a "stats" -d 'Sum up the WAL by table, relation, record type or transaction, and over time'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from help" -f -a "images" -d 'Save full-page images as files that `pgstrata page` can open'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand wal; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -s b -l block -d 'The block to start at' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l columns -d 'The table\'s columns in order, for a file that no catalog describes, such as \'id int, name text\'' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l toast -d 'The file of the table\'s TOAST table' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l encoding -d 'The encoding of the table\'s text [default: the database\'s encoding]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l partial -d 'Files were left out of this copy on purpose. Do not report them as missing'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand browse" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -f -a "list" -d 'List the scenarios that `live run` can run'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -f -a "run" -d 'Run a scenario or your own scripts, in a throwaway cluster or in a new database on --server'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -f -a "watch" -d 'Watch tables over time: size, dead and free space, undo, WAL, waits, and what holds back the xmin horizon. Changes nothing'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and not __fish_seen_subcommand_from list run watch help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -s f -l file -d 'Run your own pgbench script. WEIGHT says how often it is chosen. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l setup -d 'A file of SQL that creates the tables for your own scripts [default: pgbench\'s tables]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -s s -l scale -d 'The size of the data, in units of 100,000 rows [default: the scenario\'s; 10 with --file]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -s c -l clients -d 'The number of concurrent clients [default: the scenario\'s, or fewer if the server lacks connections]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l duration -d 'How long to run the load on each engine (heap, zheap). The time is divided among the settings that the scenario compares [default: 48s for all engines together]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -s t -l transactions -d 'Run this many transactions from each client in each variant, instead of for a duration' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -s R -l rate -d 'Transactions per second, from all clients together [default: as many as possible]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l keys -d 'How a scenario picks its rows' -r -f -a "uniform\t''
zipfian\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l skew -d 'The exponent of --keys zipfian' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l seed -d 'The random seed. Give an earlier run\'s seed to repeat its choices [default: a new one]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l interval -d 'The time between samples [default: 1s, or less in a short run]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l bindir -d 'The folder with initdb and postgres for the throwaway cluster [default: from the PATH, or the newest installed]' -r -f -a "(__fish_complete_directories)"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l html -d 'Also save the report as one HTML page with charts. Overwrites FILE' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l keep -d 'Keep the throwaway cluster or the new database, so that you can browse it'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from run" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l interval -d 'The time between samples' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l duration -d 'Stop after this long [default: when you press q or Ctrl-C]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -s n -l limit -d 'Watch at most N tables; 0 is no limit [default: 3, or 20 if you name tables]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from watch" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from help" -f -a "list" -d 'List the scenarios that `live run` can run'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from help" -f -a "run" -d 'Run a scenario or your own scripts, in a throwaway cluster or in a new database on --server'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from help" -f -a "watch" -d 'Watch tables over time: size, dead and free space, undo, WAL, waits, and what holds back the xmin horizon. Changes nothing'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand live; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand completions" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand man" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -s D -l pgdata -d 'The cluster to read: a data directory, a pg_basebackup folder, a tar of either, or a repository of backups [default: $PGDATA]' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -l backup -d 'The backup to read, if -D names a repository [default: the newest, or with --at the newest before that moment]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -l stanza -d 'The stanza to read, if a pgBackRest repository has several [default: $PGBACKREST_STANZA]' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -l server -d 'Read through a running server. Give a URI, keyword=value pairs or a database name, as for psql' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -l via -d 'How to read pages through --server [default: the first way that your role is allowed to use]' -r -f -a "files\t'Use pg_read_binary_file. It reads every database, WAL and undo'
pageinspect\t'Use get_raw_page. It reads the current pages of one database'
stats\t'Use the system views and pgstattuple, as a role with pg_monitor may. Only for bloat'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -s d -l dbname -d 'Read only this database, given by name or OID' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -s T -l tablespace-mapping -d 'Where a tablespace is now. OLD is its OID or its location on the server, and NEW is a folder or a tar. May be repeated' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -l unfinished -d 'How to treat transactions that have neither committed nor aborted [default: depends on the cluster\'s state]' -r -f -a "running\t'They are still open, as on the server that wrote the files'
aborted\t'They were rolled back, as after crash recovery'"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -l at -d 'Read the cluster as it was at this moment: a time, an LSN, before:XID, after:XID, point:NAME or end' -r -f
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -l wal -d 'More WAL than the cluster\'s own: an archive folder, a tar or a segment. May be repeated' -r -F
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -l timeline -d 'The timeline to follow in the WAL [default: the cluster\'s timeline. For a backup, a standby or `wal`, the newest]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -l memory -d 'The limit on working memory for large relations and for replay. Beyond this limit, pgstrata uses a temporary file in $TMPDIR' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -s j -l jobs -d 'The number of threads [default: one for each core]' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -l max-rate -d 'Read at most this much per second, such as 50MB, to limit the load on a server\'s disk' -r
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -l no-replay -d 'Read the files as they are on disk. By default, the WAL of a cluster that was not shut down is replayed in memory'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -l json -d 'Print JSON Lines instead of text'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand schemas" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check repair diff page rows history changes undo wal browse live completions man schemas help" -f -a "info" -d 'Show the cluster\'s version, state, checksums, last checkpoint, use of the disk, databases and tablespaces'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check repair diff page rows history changes undo wal browse live completions man schemas help" -f -a "ls" -d 'List relations with their files and sizes, and files that belong to no relation'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check repair diff page rows history changes undo wal browse live completions man schemas help" -f -a "bloat" -d 'Show where the disk went, how much of it is wasted, and what to do about it'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check repair diff page rows history changes undo wal browse live completions man schemas help" -f -a "check" -d 'Check files, pages, rows and indexes for damage, and check that they agree with each other'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check repair diff page rows history changes undo wal browse live completions man schemas help" -f -a "repair" -d 'Write a copy of a damaged cluster that a server can start, and name what was lost'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check repair diff page rows history changes undo wal browse live completions man schemas help" -f -a "diff" -d 'Compare two clusters: their relations, sizes and blocks, or their rows'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check repair diff page rows history changes undo wal browse live completions man schemas help" -f -a "page" -d 'Show what is on a relation\'s pages: header, checksum, line pointers, and tuples with their states'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check repair diff page rows history changes undo wal browse live completions man schemas help" -f -a "rows" -d 'Export a table\'s rows: live rows, deleted rows, or the rows that an older snapshot sees'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check repair diff page rows history changes undo wal browse live completions man schemas help" -f -a "history" -d 'Show the versions of one row, and which transaction wrote each version and when'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check repair diff page rows history changes undo wal browse live completions man schemas help" -f -a "changes" -d 'Show the rows that each committed transaction changed, or write a script that undoes the changes'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check repair diff page rows history changes undo wal browse live completions man schemas help" -f -a "undo" -d 'Show what is in zheap\'s undo logs'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check repair diff page rows history changes undo wal browse live completions man schemas help" -f -a "wal" -d 'Show what is in the WAL, and which tables and transactions wrote it'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check repair diff page rows history changes undo wal browse live completions man schemas help" -f -a "browse" -d 'Browse the cluster in the terminal, from its databases down to single bytes'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check repair diff page rows history changes undo wal browse live completions man schemas help" -f -a "live" -d 'Measure what a workload does to storage on a running server'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check repair diff page rows history changes undo wal browse live completions man schemas help" -f -a "completions" -d 'Print a completion script for a shell'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check repair diff page rows history changes undo wal browse live completions man schemas help" -f -a "man" -d 'Write a man page for each command into a folder'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check repair diff page rows history changes undo wal browse live completions man schemas help" -f -a "schemas" -d 'Write a JSON Schema for each type of record that --json prints'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and not __fish_seen_subcommand_from info ls bloat check repair diff page rows history changes undo wal browse live completions man schemas help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and __fish_seen_subcommand_from undo" -f -a "logs" -d 'List each undo log, with its discard, insert and end pointers'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and __fish_seen_subcommand_from undo" -f -a "dump" -d 'Print the undo records, log by log, in the order that they were written'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and __fish_seen_subcommand_from undo" -f -a "stats" -d 'Sum up the undo by table, record type and transaction, and show the oldest transaction that still has undo'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and __fish_seen_subcommand_from wal" -f -a "dump" -d 'Print each record with its fields and the names of its relations'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and __fish_seen_subcommand_from wal" -f -a "stats" -d 'Sum up the WAL by table, relation, record type or transaction, and over time'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and __fish_seen_subcommand_from wal" -f -a "images" -d 'Save full-page images as files that `pgstrata page` can open'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and __fish_seen_subcommand_from live" -f -a "list" -d 'List the scenarios that `live run` can run'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and __fish_seen_subcommand_from live" -f -a "run" -d 'Run a scenario or your own scripts, in a throwaway cluster or in a new database on --server'
complete -c pgstrata -n "__fish_pgstrata_using_subcommand help; and __fish_seen_subcommand_from live" -f -a "watch" -d 'Watch tables over time: size, dead and free space, undo, WAL, waits, and what holds back the xmin horizon. Changes nothing'
