"""Tells the user, through Apprise, that long work has ended or is waiting for input.

Start with `notifier`, which runs in a session's recorder and in a job's runner. It imports only the
standard library, and hands each notification to a process of its own.

    occasions     Finds in a record the moments that may be worth a notification.
    wording       Puts an occasion into words that are safe on a public topic.
    script_names  Finds the script in a command, for `wording`.
    notifier      Decides which occasions are notified.
    sending       Starts the sender, and defines what it is given.
    sender        The process that loads Apprise and sends one notification.
    files         What the state folder keeps: the user's request, and how each delivery went.
    extra         Whether Apprise is installed.

The URLs are credentials. They pass between our processes in messages, and this package stores none.
If a program shows one, it is masked as any other secret is.
"""
