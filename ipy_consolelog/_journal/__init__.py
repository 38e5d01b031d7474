"""What every recorder shares: masking, timestamping, writing and rotating a log, and its record.

This runs in a session's recorder and in a job's runner, and imports only the standard library.
The user's process uses only the messages and the masking. Start reading at `journal`.

Writing:
    journal       Turns output into finished lines, and keeps the record.
    disk          The threads that write, so that a failing disk blocks nothing.
    disk_state    Reports in the record what the disk has taken, refused or lost.
    writer        Appends to a log's parts, and rotates them.
    retention     Decides when old parts are deleted.

Masking:
    mask          Masks a text log.
    mask_data     Masks kept outputs and source, more sparingly.
    mask_command  Masks a command's words.
    secret_names  Decides whether a name and its value make a credential.
    notify_urls   Recognises the URLs of the `notify` setting.

Facts about a run:
    origin        Its command, folder, git commit and rank.
    last_error    The exception that ended it.
    git           Asks git about a folder.
    git_exclude   Makes git ignore our logs.

The kernels that a job starts:
    kernel_copier Copies their lines into the job's log.
    kernel_errors Finds the cell or the death that made the job fail.
    kernel_logs   Reads their logs, on a thread.
    echoes        Finds the job's own lines that only repeat theirs.

Between processes:
    messages      The base class and encoding of our messages.
    options       The message that carries the user's settings.
"""
