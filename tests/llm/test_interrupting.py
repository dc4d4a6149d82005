import signal
import sys
import threading
import time

import pytest
from helpers import Fake, ask, choose


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_a_wait_for_a_hung_call_whichever_thread_the_system_gives_it_to():
    released, gave_up = threading.Event(), threading.Event()

    def hang(request):
        time.sleep(0.1)  # The main thread is by then waiting for this call.
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        if not released.wait(20):
            gave_up.set()
        return [-0.7, -0.7]

    llm = Fake(hang)
    llm.concurrency = 2
    with pytest.raises(KeyboardInterrupt):
        ask(llm, choose)
    released.set()
    assert not gave_up.is_set()
