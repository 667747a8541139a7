// Usage: node main.js TASK
const assert = require("node:assert/strict");
const garage = require("./garage");

const tasks = {
  async first() {
    garage.migrations.splice(1);
    await garage.runMigrations();
  },
  migrate: () => garage.runMigrations(),
  revert: () => garage.undoLastMigration(),

  // Prints what "synchronize" and "migration:generate" would run.
  async drift() {
    const { upQueries } = await garage.driver.createSchemaBuilder().log();
    for (const { query } of upQueries) console.log(query);
  },

  // Drops every table, makes them again from the entities, and uses them.
  async test() {
    await garage.synchronize(true);
    const cars = garage.getRepository("car");
    const car = await cars.save({ plate: "B 2", driver: { fullName: "Bo" } });
    await cars.save({ ...car, seats: 5 });
    await cars.upsert({ plate: "B 2", seats: 7 }, ["plate"]);
    assert.deepEqual(await garage.query("SELECT * FROM car"), [
      { id: 1, plate: "B 2", seats: 7, driverId: 1 },
    ]);
    await garage.getRepository("driver").remove(car.driver);
    assert.equal(await cars.count(), 0);
  },
};

garage
  .initialize()
  .then(tasks[process.argv[2]])
  .finally(() => garage.destroy());
