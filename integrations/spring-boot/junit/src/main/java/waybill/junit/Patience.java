package waybill.junit;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.function.BooleanSupplier;

/** Waits for another process, but not for ever. */
final class Patience {
  static final Duration LIMIT = Duration.ofSeconds(30);

  /** Work that blocks. */
  interface Blocking<T> {
    T call() throws IOException, InterruptedException;
  }

  private Patience() {}

  static void await(String what, BooleanSupplier done) {
    long deadline = System.nanoTime() + LIMIT.toNanos();
    while (!done.getAsBoolean()) {
      if (System.nanoTime() - deadline > 0) {
        throw new AssertionError("Waited " + LIMIT.toSeconds() + " s for " + what);
      }
      unchecked(
          () -> {
            Thread.sleep(2);
            return null;
          });
    }
  }

  static <T> T unchecked(Blocking<T> work) {
    try {
      return work.call();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new IllegalStateException("Interrupted while waiting for Waybill", e);
    }
  }
}
