"""Everything that differs between Linux, macOS and Windows. Any of our processes may import it.

No other package asks which system it runs on. Each module stands alone, so start with `system`,
which has the flags, and then read the one that you need.

Processes:
    process        Identifies a process, and tells whether it still runs.
    watch          Follows a process that is not our child, and learns how it ended.
    exit_status    Has this process write its own exit status to a file.
    programs       Works out what a command runs, or why it cannot be run.
    daemons        Starts detached processes.
    guard          Restarts a recorder that is killed.
    hibernation    Lets a process wait for another as a small shell.
    orphans        Hides our detached processes from a program that adopts orphans.
    foreground     Runs the command of `run`, and forwards signals to it.
    process_tree   Ends all the processes of a local job.

Signals:
    signals        Installs our handlers.
    interruptions  Lets through the errors that the program's own handlers raise.

Descriptors:
    fds            Creates, owns and waits on our own descriptors.
    devices        Finds out what a descriptor leads to.
    fd_store       Keeps descriptors open while a recorder is replaced.
    quick_pipe     Writes to a pipe without releasing the GIL.
    pipes          Reads a local job's stdout and stderr.
    ptys           Makes the pty that stands in for a terminal.

The rest:
    files          Sharing violations, access rights and renamed folders.
    locks          Takes turns at a shared file.
    conventions    The state folder, the home folder and the quoting of commands.
    windows        The Windows calls that the modules above use.
"""
