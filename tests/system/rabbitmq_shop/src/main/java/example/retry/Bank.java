package example.retry;

import example.Journal;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.stereotype.Component;

/** Stands in for a service that is sometimes down. */
@Component
class Bank {
  static class Unavailable extends RuntimeException {}

  private final Map<String, Integer> failuresLeft = new ConcurrentHashMap<>();
  private final Journal journal;

  Bank(Journal journal) {
    this.journal = journal;
  }

  void failNext(String order, int times) {
    failuresLeft.put(order, times);
  }

  void charge(String order) {
    if (failuresLeft.merge(order, -1, Integer::sum) >= 0) {
      journal.note(order, "failed");
      throw new Unavailable();
    }
    journal.note(order, "charged");
  }
}
